/* When a refusal is told, and when the job counts as having recovered from it. */
#include "shim/report/recovery.h"

#include "tests/unit/figures.h"
#include "tests/unit/unit.h"

#define TOO_BIG (6 * GiB)
#define WITHHELD (5 * GiB)

/* The card at the refusal, and as it is now. */
static struct snapshot then, card;
static struct progress now = {.cards = &card, .card_count = 1};

static void refuse(uint64_t bytes)
{
    card = then = figures_refusal(bytes).card;
}

static void refuse_again(uint64_t bytes, uint64_t later_ms)
{
    struct refusal refusal = figures_refusal(bytes).card.refusals.latest;
    refusal.ms += later_ms;
    refusals_add(&card.refusals, refusal);
    then = card;
}

static void grant(uint64_t bytes)
{
    refusals_granted(&card.refusals, bytes);
    card.counters[COUNTER_MISSES]++;
}

static enum outcome after(uint64_t ms)
{
    now.ms = then.ms + ms;
    return recovery_from_refusal(&then, &now);
}

static enum outcome exiting_after(uint64_t ms, int status)
{
    now.exiting = true;
    now.exit_status = status;
    return after(ms);
}

TEST(a_job_that_gives_up_is_told_at_once)
{
    refuse(TOO_BIG);
    now.given_up = true;
    ck_assert_int_eq(after(1), OUTCOME_FAILED);
}

TEST(a_job_that_stops_at_a_refusal_is_told_within_five_seconds)
{
    refuse(TOO_BIG);
    ck_assert_int_eq(after(1000), OUTCOME_OPEN);
    ck_assert_int_eq(after(4000), OUTCOME_FAILED);
}

TEST(asking_again_in_vain_does_not_put_the_message_off)
{
    refuse(TOO_BIG);
    for (uint64_t ms = 500; ms < 4000; ms += 500)
        refuse_again(TOO_BIG, ms);
    ck_assert_int_eq(after(4000), OUTCOME_FAILED);
}

TEST(an_allocator_that_will_ask_again_has_time_to_empty_its_cache)
{
    refuse(TOO_BIG);
    then.refusals.latest.last_try = false;
    ck_assert_int_eq(after(30000), OUTCOME_OPEN);
    ck_assert_int_eq(after(60000), OUTCOME_FAILED);
}

TEST_LOOP(a_job_that_goes_on_with_less_has_recovered, 2)
{
    refuse(TOO_BIG);
    if (_i)
        grant(GiB);
    else
        now.launched = true;
    ck_assert_int_eq(after(4000), OUTCOME_RECOVERED);
    ck_assert_int_eq(exiting_after(4000, 1), OUTCOME_RECOVERED);
}

TEST(a_kernel_on_the_way_out_is_no_recovery)
{
    refuse(TOO_BIG);
    now.launched = true;
    ck_assert_int_eq(exiting_after(100, 1), OUTCOME_FAILED);
    ck_assert_int_eq(exiting_after(100, 0), OUTCOME_RECOVERED);
}

TEST(what_the_card_could_have_given_is_told_until_the_job_has_had_as_much)
{
    refuse(WITHHELD);
    grant(GiB);
    now.launched = true;
    ck_assert_int_eq(after(4000), OUTCOME_FAILED);
    ck_assert_int_eq(exiting_after(100, 0), OUTCOME_FAILED);
    grant(WITHHELD);
    ck_assert_int_eq(exiting_after(100, 0), OUTCOME_RECOVERED);
}

TEST(a_reserve_that_a_library_then_needed_is_not_blamed)
{
    refuse(WITHHELD);
    card.counters[COUNTER_RESCUED]++;
    ck_assert_int_eq(after(4000), OUTCOME_RECOVERED);
}

TEST(a_job_that_takes_whatever_there_is_is_told_only_if_it_fails)
{
    refuse(WITHHELD);
    refuse_again(2 * MiB, 1);
    ck_assert_int_eq(after(60000), OUTCOME_AT_EXIT);
    ck_assert_int_eq(exiting_after(60000, 0), OUTCOME_RECOVERED);
    ck_assert_int_eq(exiting_after(60000, 1), OUTCOME_FAILED);
}

TEST(a_loan_of_crumbs_does_not_end_the_taking_but_time_does)
{
    refuse(WITHHELD);
    refuse_again(2 * MiB, 1);
    grant(2 * MiB);
    refuse_again(2 * MiB, 2);
    ck_assert_int_eq(after(60000), OUTCOME_AT_EXIT);
    grant(2 * MiB);
    refuse_again(2 * MiB, 60000);
    ck_assert_int_eq(after(64000), OUTCOME_FAILED);
}
