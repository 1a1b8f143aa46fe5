#include "shim/rules/loan.h"
#include "tests/unit/budgets.h"

/* Of the one job that a test plays. */
static struct loan loan;
static struct treatment caller;
static uintptr_t thread;

static void new_job(void)
{
    loan = (struct loan){0};
    caller = (struct treatment){0};
    thread = 1;
}

/* A new job, which has taken all but a reserve of 1 GiB. */
static struct budget at_the_brim(enum lend_mode lend_mode, bool has_handle)
{
    new_job();
    struct budget budget = filled();
    budget.terms.lend_mode = lend_mode;
    budget.has_handle = has_handle;
    return budget;
}

static void job_retries(struct budget *budget)
{
    caller.retries = true;
    budget_meet(budget, &caller);
}

static void frees(struct budget *budget, size_t bytes)
{
    loan_freed(&loan);
    job_frees(budget, bytes);
}

/* Does with a request what the shim does. */
static enum verdict request(struct budget *budget, struct ask ask)
{
    ask.caller = caller;
    ask.thread = thread;
    budget_meet(budget, &caller);
    enum verdict verdict = loan_judge(&loan, budget, &ask);
    loan_record(&loan, budget, &ask, verdict == VERDICT_REFUSE);
    if (verdict != VERDICT_REFUSE)
        job_takes(budget, ask.bytes);
    return verdict;
}

static enum verdict ask_at(struct budget *budget, size_t mib, uint64_t now_ms)
{
    return request(budget, (struct ask){.asked = mib * MiB, .bytes = mib * MiB, .now_ms = now_ms});
}

static bool is_retry_at(size_t mib, uint64_t now_ms)
{
    return loan_is_retry(&loan,
                         &(struct ask){.asked = mib * MiB, .now_ms = now_ms, .thread = thread});
}

TEST(exactly_the_offer_is_granted)
{
    struct budget budget = started(terms_for(16384), 300);
    new_job();
    ck_assert_int_eq(ask_at(&budget, 15061, 0), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 15060, 0), VERDICT_GRANT);
    assert_mib(budget.owed, 1024);
}

TEST(a_retry_may_borrow_all_but_a_quarter)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    ck_assert_int_eq(ask_at(&budget, 769, 0), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 769, 1), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 768, 2), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 768, 3), VERDICT_LEND);
    assert_mib(budget.owed, 256);
    ck_assert(budget.retries);
}

TEST(before_the_first_handle_a_retry_may_borrow_half)
{
    struct budget budget = at_the_brim(LEND_RETRY, false);
    ask_at(&budget, 513, 0);
    ck_assert_int_eq(ask_at(&budget, 513, 1), VERDICT_REFUSE);
    ask_at(&budget, 512, 2);
    ck_assert_int_eq(ask_at(&budget, 512, 3), VERDICT_LEND);
}

TEST(a_repeat_is_a_retry_only_for_some_seconds)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    ask_at(&budget, 100, 1000);
    ck_assert_int_eq(ask_at(&budget, 100, 6001), VERDICT_REFUSE);
    ck_assert(!budget.retries);
    ck_assert_int_eq(ask_at(&budget, 100, 11001), VERDICT_LEND);
}

TEST(a_known_allocator_may_take_any_time_to_empty_its_cache)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    job_retries(&budget);
    ask_at(&budget, 100, 0);
    frees(&budget, 10 * MiB);
    ck_assert_int_eq(ask_at(&budget, 4, 60000), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 100, 65000), VERDICT_LEND);
}

TEST(its_seconds_run_from_its_next_request)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    job_retries(&budget);
    ask_at(&budget, 100, 0);
    frees(&budget, 10 * MiB);
    ck_assert_int_eq(ask_at(&budget, 4, 60000), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 100, 65001), VERDICT_REFUSE);
}

TEST(a_retry_is_known_whatever_was_granted_in_between)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    ask_at(&budget, 100, 0);
    frees(&budget, 10 * MiB);
    ck_assert_int_eq(ask_at(&budget, 4, 1), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 100, 2), VERDICT_LEND);
}

TEST(a_loan_lasts_until_the_next_free)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    ask_at(&budget, 20, 0);
    ck_assert_int_eq(ask_at(&budget, 20, 1), VERDICT_LEND);
    ck_assert_int_eq(ask_at(&budget, 30, 2), VERDICT_LEND);
    frees(&budget, 20 * MiB);
    ck_assert_int_eq(ask_at(&budget, 40, 3), VERDICT_REFUSE);
}

TEST(a_retry_that_is_refused_leaves_no_loan_open)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    ask_at(&budget, 4000, 0);
    ask_at(&budget, 4000, 1);
    ck_assert_int_eq(ask_at(&budget, 20, 2), VERDICT_REFUSE);
}

TEST(during_capture_the_first_asking_is_lent)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    ck_assert_int_eq(request(&budget, (struct ask){GiB / 2, GiB / 2, 0, true, 0, {0}}),
                     VERDICT_LEND);
}

TEST(after_the_first_handle_tiny_requests_are_lent_unasked_up_to_32_mib)
{
    struct budget before = at_the_brim(LEND_RETRY, false);
    ck_assert_int_eq(ask_at(&before, 1, 0), VERDICT_REFUSE);
    struct budget never = at_the_brim(LEND_NEVER, true);
    ck_assert_int_eq(ask_at(&never, 1, 0), VERDICT_REFUSE);
    struct budget cache = at_the_brim(LEND_RETRY, true);
    job_retries(&cache);
    ck_assert_int_eq(ask_at(&cache, 1, 0), VERDICT_REFUSE);

    struct budget budget = at_the_brim(LEND_RETRY, true);
    ck_assert_int_eq(ask_at(&budget, 2, 0), VERDICT_REFUSE);
    for (int i = 0; i < 32; i++)
        ck_assert_int_eq(ask_at(&budget, 1, 0), VERDICT_LEND);
    frees(&budget, 100 * MiB);
    ck_assert_int_eq(ask_at(&budget, 100, 0), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 1, 0), VERDICT_REFUSE);

    other_frees(&budget, 200 * MiB);
    ck_assert_int_eq(ask_at(&budget, 168, 0), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 1, 10000), VERDICT_LEND);
}

TEST(lending_follows_its_setting)
{
    struct budget never = at_the_brim(LEND_NEVER, true);
    ask_at(&never, 20, 0);
    ck_assert_int_eq(ask_at(&never, 20, 1), VERDICT_REFUSE);
    ck_assert_int_eq(request(&never, (struct ask){MiB, MiB, 2, true, 0, {0}}), VERDICT_REFUSE);

    struct budget always = at_the_brim(LEND_ALWAYS, true);
    ck_assert_int_eq(ask_at(&always, 768, 0), VERDICT_LEND);
    ck_assert_int_eq(ask_at(&always, 2, 1), VERDICT_REFUSE);
}

TEST_LOOP(scraps_are_counted_afresh_only_once_more_than_their_worth_is_offered, 2)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    other_frees(&budget, (32 + _i) * MiB);
    loan.scraps_until = budget.live;
    ck_assert_int_eq(ask_at(&budget, 1, 0), VERDICT_GRANT);
    ck_assert_int_eq(loan.scraps_until == 0, _i);
}

TEST(scraps_are_not_counted_afresh_for_the_way_back_to_the_peak)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    frees(&budget, 100 * MiB);
    other_frees(&budget, 10 * MiB);
    loan.scraps_until = budget.live;
    ask_at(&budget, 1, 0);
    ck_assert_uint_ne(loan.scraps_until, 0);
}

TEST(a_large_refusal_does_not_start_the_count_of_scraps)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    ask_at(&budget, 100, 0);
    ck_assert_uint_eq(loan.scraps_until, 0);
}

TEST(the_whole_offer_twice_is_no_retry)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    ask_at(&budget, 100, 0);
    frees(&budget, 100 * MiB);
    ck_assert_int_eq(ask_at(&budget, 100, 1), VERDICT_GRANT);
    ck_assert_int_eq(ask_at(&budget, 50, 2), VERDICT_REFUSE);
}

TEST(before_its_first_handle_pytorch_may_take_what_it_is_shown)
{
    struct budget budget = at_the_brim(LEND_AUTO, false);
    caller = (struct treatment){ALLOW_ALL_BUT_HALF, .retries = true};
    ck_assert_int_eq(ask_at(&budget, 513, 0), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 513, 1), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 512, 2), VERDICT_LEND);
}

TEST_LOOP(rounding_either_way_does_not_cost_pytorch_what_it_was_shown, 2)
{
    struct budget budget = at_the_brim(LEND_AUTO, false);
    caller = (struct treatment){ALLOW_ALL_BUT_HALF, .retries = true};
    struct ask ask = {.asked = (512 + _i) * MiB, .bytes = (513 - _i) * MiB};
    ck_assert_int_eq(request(&budget, ask), VERDICT_LEND);
}

TEST(a_caller_that_may_take_everything_is_refused_by_the_driver_alone)
{
    struct budget budget = at_the_brim(LEND_AUTO, true);
    struct ask ask = {.asked = 2 * GiB, .bytes = 2 * GiB, .caller = {ALLOW_ALL, .retries = true}};
    ck_assert_int_eq(loan_judge(&loan, &budget, &ask), VERDICT_LEND);
}

/* PyTorch has taken `mib` of the reserve, and the next to ask is another caller. */
static struct budget beside_pytorch(size_t mib)
{
    struct budget budget = at_the_brim(LEND_AUTO, true);
    caller = (struct treatment){ALLOW_ALL, .retries = true};
    ask_at(&budget, mib, 0);
    caller = (struct treatment){0};
    return budget;
}

TEST(no_caller_dies_beside_a_reserve_that_pytorch_has_broken_into)
{
    struct budget budget = beside_pytorch(24);
    ck_assert_int_eq(ask_at(&budget, 1001, 1), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 1000, 2), VERDICT_LEND);
}

TEST(one_that_has_a_cache_empties_it_first)
{
    struct budget budget = beside_pytorch(24);
    job_retries(&budget);
    ck_assert_int_eq(ask_at(&budget, 1000, 1), VERDICT_REFUSE);
    ck_assert_int_eq(ask_at(&budget, 1000, 2), VERDICT_LEND);
}

TEST(a_reserve_that_pytorch_has_left_whole_is_kept_from_other_callers)
{
    struct budget budget = beside_pytorch(0);
    ck_assert_int_eq(ask_at(&budget, 100, 1), VERDICT_REFUSE);
}

TEST(without_pytorch_a_reserve_that_libraries_drew_on_is_still_kept)
{
    struct budget budget = at_the_brim(LEND_AUTO, true);
    other_takes(&budget, 24 * MiB);
    ck_assert_int_eq(ask_at(&budget, 100, 0), VERDICT_REFUSE);
}

TEST(nothing_is_lent_of_the_last_quarter)
{
    struct budget budget = at_the_brim(LEND_ALWAYS, true);
    other_takes(&budget, 900 * MiB);
    ck_assert_int_eq(ask_at(&budget, 2, 0), VERDICT_REFUSE);
}

TEST_LOOP(a_stranger_is_expected_to_retry_once_a_stranger_has_and_not_once_pytorch_has, 2)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    caller.retries = _i;
    ask_at(&budget, 20, 0);
    ask_at(&budget, 20, 1);
    ck_assert_int_eq(loan_expects_retry(&loan, &(struct ask){0}), !_i);
}

TEST(each_of_32_threads_has_its_refusal_remembered_and_the_oldest_goes_first)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    for (thread = 1; thread <= 32; thread++)
        ask_at(&budget, 100 + thread, thread == 7 ? 1 : 2);
    for (size_t t = 1; t <= 32; t++)
        ck_assert(is_retry_at(100 + t, 3));
    ask_at(&budget, 100 + thread, 3);
    for (size_t t = 1; t <= 33; t++)
        ck_assert_int_eq(is_retry_at(100 + t, 3), t != 7);
}

TEST(only_the_last_size_that_a_thread_was_refused_can_be_its_retry)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    ask_at(&budget, 100, 1);
    ask_at(&budget, 50, 2);
    ck_assert(!is_retry_at(100, 3));
    ck_assert(is_retry_at(50, 3));
}

TEST(only_the_thread_that_is_emptying_its_cache_may_take_any_time)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    job_retries(&budget);
    ask_at(&budget, 100, 0);
    thread = 2;
    ck_assert(!is_retry_at(100, 60000));
    ask_at(&budget, 0, 1);
    thread = 1;
    ck_assert(is_retry_at(100, 60000));
}

TEST(later_requests_do_not_keep_a_refusal_fresh)
{
    struct budget budget = at_the_brim(LEND_RETRY, true);
    ask_at(&budget, 100, 0);
    ask_at(&budget, 0, 4000);
    ck_assert(!is_retry_at(100, 5001));
}
