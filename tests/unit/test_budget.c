#include "shim/rules/loan.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define assert_mib(bytes, mib) ck_assert_uint_eq((bytes), (mib)*MiB)

/* Of the one job that a test plays. */
static struct loan loan;
static struct treatment caller;

static struct budget_terms terms_for(size_t total_mib)
{
    size_t total = total_mib * MiB;
    return (struct budget_terms){.total = total, .wanted = budget_default_reserve(total)};
}

static struct budget started(struct budget_terms terms, size_t taken_mib)
{
    struct budget budget;
    loan = (struct loan){0};
    caller = (struct treatment){0};
    budget_start(&budget, terms, terms.total - taken_mib * MiB, 0);
    return budget;
}

static void job_retries(struct budget *budget)
{
    caller.retries = true;
    budget_meet(budget, &caller);
}

static size_t shown_total(struct budget budget)
{
    return budget_shown_total(&budget, &caller);
}

static void job_takes(struct budget *budget, size_t bytes)
{
    budget_update(budget, budget->spare - bytes, budget->live + bytes);
}

static void job_frees(struct budget *budget, size_t bytes)
{
    loan_freed(&loan);
    budget_update(budget, budget->spare + bytes, budget->live - bytes);
}

static void other_takes(struct budget *budget, size_t bytes)
{
    budget_update(budget, budget->spare - bytes, budget->live);
}

static void other_frees(struct budget *budget, size_t bytes)
{
    budget_update(budget, budget->spare + bytes, budget->live);
}

/* Does with a request what the shim does. */
static enum verdict request(struct budget *budget, struct ask ask)
{
    ask.caller = caller;
    enum verdict verdict = loan_judge(&loan, budget, &ask);
    loan_record(&loan, budget, &ask, verdict == VERDICT_REFUSE);
    if (verdict != VERDICT_REFUSE)
        job_takes(budget, ask.bytes);
    return verdict;
}

static enum verdict ask_at(struct budget *budget, size_t mib, uint64_t now_ms)
{
    return request(budget, (struct ask){mib * MiB, mib * MiB, now_ms, false, 0, {0}});
}

/* A 16 GiB card whose job has taken all that it was offered, leaving a reserve of 1 GiB. */
static struct budget filled(enum lend_mode lend_mode, bool has_handle)
{
    struct budget_terms terms = terms_for(16384);
    terms.lend_mode = lend_mode;
    struct budget budget = started(terms, 300);
    budget.has_handle = has_handle;
    job_takes(&budget, budget_offer(&budget));
    return budget;
}

TEST(the_default_reserve_is_an_eighth_of_the_card_within_bounds)
{
    assert_mib(budget_default_reserve(1 * GiB), 256);
    assert_mib(budget_default_reserve(4 * GiB), 512);
    assert_mib(budget_default_reserve(80 * GiB), 1024);
}

TEST(total_hides_the_reserve_and_what_was_taken)
{
    struct budget budget = started(terms_for(2048), 350);
    assert_mib(shown_total(budget), 2048 - 256 - 350);
    ck_assert_uint_eq(budget_offer(&budget), shown_total(budget));
}

TEST(total_hides_at_most_a_quarter_of_the_card_and_one_gib)
{
    assert_mib(shown_total(started(terms_for(2048), 900)), 2048 - 256 - 512);
    assert_mib(shown_total(started(terms_for(16384), 8000)), 16384 - 1024 - 1024);
}

TEST(total_follows_its_setting)
{
    struct budget_terms terms = terms_for(16384);
    terms.total_mode = TOTAL_FIT;
    assert_mib(shown_total(started(terms, 8000)), 16384 - 1024 - 8000);
    terms.total_mode = TOTAL_REAL;
    assert_mib(shown_total(started(terms, 8000)), 16384);
}

TEST(an_allocator_that_retries_sees_total_less_only_the_reserve)
{
    struct budget budget = started(terms_for(16384), 600);
    job_retries(&budget);
    assert_mib(shown_total(budget), 16384 - 1024);
}

TEST(total_is_never_zero)
{
    struct budget_terms terms = terms_for(2048);
    terms.total_mode = TOTAL_FIT;
    assert_mib(shown_total(started(terms, 2048)), 2);
}

TEST(figures_shown_are_rounded_down_and_free_never_exceeds_total)
{
    struct budget budget = started(terms_for(16384), 301);
    assert_mib(shown_total(budget), 15058);
    job_takes(&budget, 2 * MiB);
    assert_mib(budget_shown_free(&budget, &caller, 0), 15056);
    other_frees(&budget, 300 * MiB);
    assert_mib(budget_shown_free(&budget, &caller, 0), 15058);
}

TEST(what_survived_a_reset_is_the_jobs_and_not_taken)
{
    struct budget budget;
    budget_start(&budget, terms_for(16384), 12000 * MiB, 4000 * MiB);
    assert_mib(budget.taken, 384);
}

TEST(exactly_the_offer_is_granted)
{
    struct budget budget = started(terms_for(16384), 300);
    ck_assert_int_eq(ask_at(&budget, 15061, 0), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 15060, 0), VERDICT_GRANT);
    assert_mib(budget.owed, 1024);
}

TEST(a_crowded_card_gives_the_job_half_and_the_reserve_grows_back)
{
    struct budget budget = started(terms_for(16384), 16384 - 400);
    assert_mib(budget.size, 200);
    assert_mib(budget_offer(&budget), 200);
    job_takes(&budget, 100 * MiB);
    assert_mib(budget.size, 200);
    other_frees(&budget, 8 * GiB);
    assert_mib(budget.owed, 1024);
}

TEST(a_neighbour_does_not_shrink_what_is_owed_below_what_is_there)
{
    struct budget budget = started(terms_for(16384), 300);
    other_takes(&budget, budget.spare - GiB);
    assert_mib(budget.size, 512);
    assert_mib(budget.owed, 1024);
    other_takes(&budget, 24 * MiB);
    assert_mib(budget.owed, 1000);
}

TEST(the_job_gets_back_to_its_peak_after_handles_drew_on_the_reserve)
{
    struct budget budget = filled(LEND_RETRY, true);
    other_takes(&budget, 400 * MiB);
    job_frees(&budget, 2 * GiB);
    assert_mib(budget.owed, 624);
    ck_assert_int_eq(ask_at(&budget, 2048, 0), VERDICT_GRANT);
}

TEST(the_job_gets_back_to_its_peak_even_out_of_the_reserve)
{
    struct budget budget = filled(LEND_RETRY, true);
    job_frees(&budget, 2 * GiB);
    other_takes(&budget, 400 * MiB);
    assert_mib(budget_offer(&budget), 2048);
    other_takes(&budget, 1000 * MiB);
    assert_mib(budget_offer(&budget), 3072 - 1400);
}

TEST(a_peak_between_measurements_counts)
{
    struct budget budget = started(terms_for(16384), 300);
    budget_note_peak(&budget, 15500 * MiB);
    budget_note_peak(&budget, 1 * MiB);
    assert_mib(budget_offer(&budget), 15500);
}

TEST(behind_an_allocator_that_retries_the_reserve_refills_as_memory_is_freed)
{
    struct budget budget = filled(LEND_RETRY, true);
    job_retries(&budget);
    other_takes(&budget, 400 * MiB);
    job_frees(&budget, 2 * GiB);
    assert_mib(budget.owed, 1024);
    assert_mib(budget_offer(&budget), 1648);
}

TEST(a_retry_may_borrow_all_but_a_quarter)
{
    struct budget budget = filled(LEND_RETRY, true);
    ck_assert_int_eq(ask_at(&budget, 769, 0), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 769, 1), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 768, 2), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 768, 3), VERDICT_LEND);
    assert_mib(budget.owed, 256);
    ck_assert(budget.retries);
}

TEST(before_the_first_handle_a_retry_may_borrow_half)
{
    struct budget budget = filled(LEND_RETRY, false);
    ask_at(&budget, 513, 0);
    ck_assert_int_eq(ask_at(&budget, 513, 1), VERDICT_REFUSE);
    ask_at(&budget, 512, 2);
    ck_assert_int_eq(ask_at(&budget, 512, 3), VERDICT_LEND);
}

TEST(a_repeat_is_a_retry_only_for_some_seconds)
{
    struct budget budget = filled(LEND_RETRY, true);
    ask_at(&budget, 100, 1000);
    ck_assert_int_eq(ask_at(&budget, 100, 6001), VERDICT_REFUSE);
    ck_assert(!budget.retries);
    ck_assert_int_eq(ask_at(&budget, 100, 11001), VERDICT_LEND);
}

TEST(a_known_allocator_may_take_any_time_to_empty_its_cache)
{
    struct budget budget = filled(LEND_RETRY, true);
    job_retries(&budget);
    ask_at(&budget, 100, 0);
    job_frees(&budget, 10 * MiB);
    ck_assert_int_eq(ask_at(&budget, 4, 60000), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 100, 65000), VERDICT_LEND);
}

TEST(its_seconds_run_from_its_next_request)
{
    struct budget budget = filled(LEND_RETRY, true);
    job_retries(&budget);
    ask_at(&budget, 100, 0);
    job_frees(&budget, 10 * MiB);
    ck_assert_int_eq(ask_at(&budget, 4, 60000), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 100, 65001), VERDICT_REFUSE);
}

TEST(a_retry_is_known_whatever_was_granted_in_between)
{
    struct budget budget = filled(LEND_RETRY, true);
    ask_at(&budget, 100, 0);
    job_frees(&budget, 10 * MiB);
    ck_assert_int_eq(ask_at(&budget, 4, 1), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 100, 2), VERDICT_LEND);
}

TEST(a_loan_lasts_until_the_next_free)
{
    struct budget budget = filled(LEND_RETRY, true);
    ask_at(&budget, 20, 0);
    ck_assert_int_eq(ask_at(&budget, 20, 1), VERDICT_LEND);
    ck_assert_int_eq(ask_at(&budget, 30, 2), VERDICT_LEND);
    job_frees(&budget, 20 * MiB);
    ck_assert_int_eq(ask_at(&budget, 40, 3), VERDICT_REFUSE);
}

TEST(a_retry_that_is_refused_leaves_no_loan_open)
{
    struct budget budget = filled(LEND_RETRY, true);
    ask_at(&budget, 4000, 0);
    ask_at(&budget, 4000, 1);
    ck_assert_int_eq(ask_at(&budget, 20, 2), VERDICT_REFUSE);
}

TEST(during_capture_the_first_asking_is_lent)
{
    struct budget budget = filled(LEND_RETRY, true);
    ck_assert_int_eq(request(&budget, (struct ask){GiB / 2, GiB / 2, 0, true, 0, {0}}),
                     VERDICT_LEND);
}

TEST(after_the_first_handle_tiny_requests_are_lent_unasked_up_to_32_mib)
{
    struct budget before = filled(LEND_RETRY, false);
    ck_assert_int_eq(ask_at(&before, 1, 0), VERDICT_REFUSE);
    struct budget never = filled(LEND_NEVER, true);
    ck_assert_int_eq(ask_at(&never, 1, 0), VERDICT_REFUSE);
    struct budget cache = filled(LEND_RETRY, true);
    job_retries(&cache);
    ck_assert_int_eq(ask_at(&cache, 1, 0), VERDICT_REFUSE);

    struct budget budget = filled(LEND_RETRY, true);
    ck_assert_int_eq(ask_at(&budget, 2, 0), VERDICT_REFUSE);
    for (int i = 0; i < 32; i++)
        ck_assert_int_eq(ask_at(&budget, 1, 0), VERDICT_LEND);
    job_frees(&budget, 100 * MiB);
    ck_assert_int_eq(ask_at(&budget, 100, 0), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 1, 0), VERDICT_REFUSE);

    other_frees(&budget, 200 * MiB);
    ck_assert_int_eq(ask_at(&budget, 168, 0), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 1, 10000), VERDICT_LEND);
}

TEST(lending_follows_its_setting)
{
    struct budget never = filled(LEND_NEVER, true);
    ask_at(&never, 20, 0);
    ck_assert_int_eq(ask_at(&never, 20, 1), VERDICT_REFUSE);
    ck_assert_int_eq(request(&never, (struct ask){MiB, MiB, 2, true, 0, {0}}), VERDICT_REFUSE);

    struct budget always = filled(LEND_ALWAYS, true);
    ck_assert_int_eq(ask_at(&always, 768, 0), VERDICT_LEND);
    ck_assert_int_eq(ask_at(&always, 2, 1), VERDICT_REFUSE);
}

TEST(all_is_held_while_there_is_half_as_much_free_beside_it)
{
    struct budget budget = started(terms_for(16384), 300);
    assert_mib(budget_to_hold(&budget), 1024);
    job_takes(&budget, budget.spare - 1536 * MiB);
    assert_mib(budget_to_hold(&budget), 1024);
    job_takes(&budget, 200 * MiB);
    assert_mib(budget_to_hold(&budget), 824);
    job_takes(&budget, budget_offer(&budget));
    assert_mib(budget_to_hold(&budget), 512);
    other_takes(&budget, 224 * MiB);
    assert_mib(budget_to_hold(&budget), 400);
}

TEST(the_jobs_growth_lets_go_of_up_to_half)
{
    struct budget budget = started(terms_for(16384), 300);
    assert_mib(budget_to_keep(&budget, GiB, GiB), 1024);
    assert_mib(budget_to_keep(&budget, 100 * MiB, GiB), 100);
    assert_mib(budget_to_keep(&budget, GiB, budget_offer(&budget) - 100 * MiB), 612);
    assert_mib(budget_to_keep(&budget, GiB, budget_offer(&budget)), 512);
}

TEST(a_neighbours_growth_is_not_made_up_for)
{
    struct budget budget = started(terms_for(16384), 300);
    other_takes(&budget, budget.spare - 1040 * MiB);
    assert_mib(budget_to_keep(&budget, GiB, 10 * MiB), 1014);
}

TEST(a_card_is_tight_with_less_than_half_the_reserve_free)
{
    struct budget budget = started(terms_for(16384), 300);
    ck_assert(!budget_is_tight(&budget, 612 * MiB, 100 * MiB));
    ck_assert(budget_is_tight(&budget, 612 * MiB, 101 * MiB));
}

TEST(after_a_handle_what_was_free_before_stays_free_up_to_half)
{
    struct budget budget = filled(LEND_RETRY, true);
    other_takes(&budget, 224 * MiB);
    assert_mib(budget_to_retake(&budget, 0), 800);
    assert_mib(budget_to_retake(&budget, 100 * MiB), 700);
    assert_mib(budget_to_retake(&budget, 512 * MiB), 400);
    other_frees(&budget, 4 * GiB);
    assert_mib(budget_to_retake(&budget, 512 * MiB), 1024);
}

TEST(memory_of_its_own_that_the_job_could_use_is_shown_as_free)
{
    struct budget budget = filled(LEND_RETRY, true);
    assert_mib(budget_shown_free(&budget, &caller, 0), 0);
    assert_mib(budget_shown_free(&budget, &caller, 100 * MiB), 100);
}

TEST_LOOP(scraps_are_counted_afresh_only_once_more_than_their_worth_is_offered, 2)
{
    struct budget budget = filled(LEND_RETRY, true);
    other_frees(&budget, (32 + _i) * MiB);
    loan.scraps_until = budget.live;
    ck_assert_int_eq(ask_at(&budget, 1, 0), VERDICT_GRANT);
    ck_assert_int_eq(loan.scraps_until == 0, _i);
}

TEST(no_more_is_kept_than_is_owed)
{
    struct budget budget = started(terms_for(16384), 300);
    assert_mib(budget_to_keep(&budget, 2 * GiB, 2 * MiB), 1024);
}

TEST(what_is_kept_on_a_crowded_card_counts_the_request_as_live)
{
    /* The allocator has just been seen to retry, so the reserve is about to refill to 600 MiB. */
    struct budget budget = {.terms = {.total = 16 * GiB, .wanted = GiB},
                            .retries = true,
                            .spare = 1000 * MiB,
                            .live = 200 * MiB,
                            .owed = 500 * MiB};
    assert_mib(budget_to_keep(&budget, 500 * MiB, 400 * MiB), 300);
}

static size_t up_to(unsigned *seed, size_t bytes)
{
    return (size_t)rand_r(seed) % (bytes / MiB + 1) * MiB;
}

TEST_LOOP(the_promises_hold_whatever_happens, 20)
{
    unsigned seed = _i;
    struct budget_terms terms = terms_for(2048U << (_i % 5));
    struct budget budget = started(terms, 300);
    if (_i % 4 == 0)
        job_retries(&budget);
    size_t others = 0;
    bool sound = true;
    for (uint64_t step = 0; step < 5000; step++) {
        size_t offer = budget_offer(&budget);
        size_t bytes;
        switch (rand_r(&seed) % 4) {
        case 0:
            bytes = up_to(&seed, budget_shown_free(&budget, &caller, 0));
            /* What is shown is granted, and what stays held leaves room for it. */
            sound &= budget_to_keep(&budget, budget.owed, bytes) + bytes <= budget.spare;
            sound &=
                request(&budget, (struct ask){bytes, bytes, step, false, 0, {0}}) == VERDICT_GRANT;
            break;
        case 1:
            job_frees(&budget, up_to(&seed, budget.live));
            sound &= budget_offer(&budget) >= offer;
            break;
        case 2: /* a handle or a neighbour never raises free */
            others += bytes = up_to(&seed, budget.spare / 2);
            other_takes(&budget, bytes);
            sound &= budget_offer(&budget) <= offer;
            break;
        default:
            others -= bytes = up_to(&seed, others);
            other_frees(&budget, bytes);
        }
        sound &= budget.owed <= budget.spare && budget.owed <= terms.wanted;
        sound &= budget_to_hold(&budget) <= budget_to_retake(&budget, up_to(&seed, GiB));
        sound &= budget_offer(&budget) >= min(budget.spare, budget.peak - budget.live);
        if (!sound)
            ck_abort_msg("broken at step %llu", (unsigned long long)step);
    }
    ck_assert(sound);
}
