#include "tests/unit/budgets.h"

#include <stdlib.h>

static const struct treatment unknown;
static const struct treatment retrying = {.retries = true};
static const struct treatment pytorch = {ALLOW_ALL, .retries = true, .sees_half = true};

static size_t shown_total(struct budget budget)
{
    return budget_shown_total(&budget, &unknown);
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
    assert_mib(budget_shown_total(&budget, &retrying), 16384 - 1024);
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
    assert_mib(budget_shown_free(&budget, &unknown, 0), 15056);
    other_frees(&budget, 300 * MiB);
    assert_mib(budget_shown_free(&budget, &unknown, 0), 15058);
}

TEST(what_survived_a_reset_is_the_jobs_and_not_taken)
{
    struct budget budget;
    budget_start(&budget, terms_for(16384), 12000 * MiB, 4000 * MiB);
    assert_mib(budget.taken, 384);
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
    struct budget budget = filled();
    other_takes(&budget, 400 * MiB);
    job_frees(&budget, 2 * GiB);
    assert_mib(budget.owed, 624);
    assert_mib(budget_offer(&budget), 2048);
}

TEST(the_job_gets_back_to_its_peak_even_out_of_the_reserve)
{
    struct budget budget = filled();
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
    struct budget budget = filled();
    budget_meet(&budget, &retrying);
    other_takes(&budget, 400 * MiB);
    job_frees(&budget, 2 * GiB);
    assert_mib(budget.owed, 1024);
    assert_mib(budget_offer(&budget), 1648);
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
    struct budget budget = filled();
    other_takes(&budget, 224 * MiB);
    assert_mib(budget_to_retake(&budget, 0), 800);
    assert_mib(budget_to_retake(&budget, 100 * MiB), 700);
    assert_mib(budget_to_retake(&budget, 512 * MiB), 400);
    other_frees(&budget, 4 * GiB);
    assert_mib(budget_to_retake(&budget, 512 * MiB), 1024);
}

TEST(memory_of_its_own_that_the_job_could_use_is_shown_as_free)
{
    struct budget budget = filled();
    assert_mib(budget_shown_free(&budget, &unknown, 0), 0);
    assert_mib(budget_shown_free(&budget, &unknown, 100 * MiB), 100);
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

TEST(pytorch_is_shown_the_truth_less_half_the_reserve)
{
    struct budget budget = started(terms_for(16384), 301);
    assert_mib(budget_shown_total(&budget, &pytorch), 16384 - 512);
    assert_mib(budget_shown_free(&budget, &pytorch, 0), 16384 - 301 - 512);
    job_takes(&budget, budget.spare - 100 * MiB);
    assert_mib(budget_shown_free(&budget, &pytorch, 0), 0);
    assert_mib(budget_shown_free(&budget, &pytorch, 40 * MiB), 40);
}

TEST(what_is_hidden_from_pytorch_is_steady_as_the_reserve_grows)
{
    struct budget budget = started(terms_for(16384), 16384 - 404);
    assert_mib(budget_shown_total(&budget, &pytorch), 16384 - 100);
    other_frees(&budget, 8 * GiB);
    assert_mib(budget_shown_total(&budget, &pytorch), 16384 - 100);
    assert_mib(budget_shown_free(&budget, &pytorch, 0), 8192 + 404 - 100);
}

TEST(xla_is_shown_the_real_total_only_if_its_fraction_leaves_the_reserve)
{
    const struct treatment xla = {.fraction = 0.75};
    struct budget leaves_it = started(terms_for(16384), 3072);
    assert_mib(budget_shown_total(&leaves_it, &xla), 16384);
    struct budget does_not = started(terms_for(16384), 3073);
    assert_mib(budget_shown_total(&does_not, &xla), 16384 - 1024 - 1024);
}

TEST(the_peak_is_forgotten_once_an_allocator_with_a_cache_has_asked)
{
    struct budget budget = started(terms_for(16384), 300);
    budget_note_peak(&budget, 16000 * MiB);
    budget_meet(&budget, &unknown);
    assert_mib(budget_offer(&budget), 16000);
    budget_meet(&budget, &retrying);
    assert_mib(budget_offer(&budget), 16384 - 300 - 1024);
    budget_meet(&budget, &unknown);
    ck_assert(budget.retries);
}

TEST(a_job_that_may_take_everything_finds_the_last_half_reserve_free)
{
    struct budget budget = filled();
    other_takes(&budget, 424 * MiB);
    budget_meet(&budget, &retrying);
    assert_mib(budget_to_hold(&budget), 300);
    budget_meet(&budget, &pytorch);
    budget_meet(&budget, &unknown);
    assert_mib(budget_to_hold(&budget), 600 - 512);
    job_takes(&budget, 200 * MiB);
    assert_mib(budget_to_hold(&budget), 0);
}

/* What is owed on a card with 200 MiB to spare, once neighbours have let go of that much. */
static size_t inherited(size_t mib)
{
    struct budget before = started(terms_for(16384), 16384 - 200);
    struct budget budget = before;
    other_frees(&budget, mib * MiB);
    budget_inherit(&budget, &before);
    return budget.owed;
}

TEST(what_neighbours_let_go_is_owed_first_up_to_one_reserve)
{
    assert_mib(inherited(0), 100);
    assert_mib(inherited(600), 700);
    assert_mib(inherited(3072), 1024);
}

TEST(no_more_is_inherited_than_is_still_there)
{
    struct budget before = started(terms_for(16384), 16384 - 200);
    struct budget budget = before;
    other_takes(&budget, 150 * MiB);
    budget_inherit(&budget, &before);
    assert_mib(budget.owed, 50);
}

TEST(inheriting_nothing_leaves_what_has_refilled_meanwhile)
{
    struct budget before = {.terms = terms_for(16384), .spare = 2 * GiB, .owed = 100 * MiB};
    struct budget budget = before;
    budget_update(&budget, 2 * GiB, 0);
    budget_inherit(&budget, &before);
    assert_mib(budget.owed, 1024);
}

TEST_LOOP(the_promises_hold_whatever_happens, 20)
{
    unsigned seed = _i;
    struct budget_terms terms = terms_for(2048U << (_i % 5));
    struct budget budget = started(terms, 300);
    if (_i % 4 == 0)
        budget_meet(&budget, &retrying);
    size_t others = 0;
    bool sound = true;
    for (uint64_t step = 0; step < 5000; step++) {
        size_t offer = budget_offer(&budget);
        size_t bytes;
        switch (rand_r(&seed) % 4) {
        case 0:
            bytes = random_up_to(&seed, budget_shown_free(&budget, &unknown, 0));
            /* What is shown is granted, and what stays held leaves room for it. */
            sound &= budget_to_keep(&budget, budget.owed, bytes) + bytes <= budget.spare;
            sound &= bytes <= offer;
            job_takes(&budget, bytes);
            break;
        case 1:
            job_frees(&budget, random_up_to(&seed, budget.live));
            sound &= budget_offer(&budget) >= offer;
            break;
        case 2: /* a handle or a neighbour never raises free */
            others += bytes = random_up_to(&seed, budget.spare / 2);
            other_takes(&budget, bytes);
            sound &= budget_offer(&budget) <= offer;
            break;
        default:
            others -= bytes = random_up_to(&seed, others);
            other_frees(&budget, bytes);
        }
        sound &= budget.owed <= budget.spare && budget.owed <= terms.wanted;
        sound &= budget_to_hold(&budget) <= budget_to_retake(&budget, random_up_to(&seed, GiB));
        sound &= budget_offer(&budget) >= min(budget.spare, budget.peak - budget.live);
        if (!sound)
            ck_abort_msg("broken at step %llu", (unsigned long long)step);
    }
    ck_assert(sound);
}
