#include "shim/history/schedule.h"
#include "tests/unit/unit.h"

enum { START = 1000000, MINUTE = 60000, HOUR = 60 * MINUTE };

static struct schedule after_a_write(uint64_t at_ms, uint64_t took_ms, bool written)
{
    struct schedule schedule = {.started_ms = START};
    schedule_begin(&schedule, at_ms);
    schedule_end(&schedule, written, at_ms + took_ms);
    return schedule;
}

TEST(a_record_that_does_not_change_is_written_each_hour)
{
    struct schedule schedule = after_a_write(START, 1, true);
    ck_assert_uint_eq(schedule_due(&schedule), START + HOUR);
}

TEST(figures_that_never_stop_changing_are_written_ever_more_seldom)
{
    struct schedule schedule = after_a_write(START, 1, true);
    unsigned writes = 0;
    for (uint64_t now = START, next; now < START + HOUR; now = next, writes++) {
        schedule.news = NEWS_FIGURES;
        next = schedule_due(&schedule);
        ck_assert_uint_ge(next - now, 2000);
        ck_assert_uint_le(next - now, 5UL * MINUTE);
        schedule = after_a_write(next, 1, true);
    }
    ck_assert_uint_lt(writes, 40);
}

TEST(a_write_that_failed_is_tried_again_but_not_at_once)
{
    struct schedule schedule = after_a_write(START, 1, false);
    ck_assert_uint_eq(schedule_due(&schedule), START + 2000);
}

TEST(news_that_comes_during_a_write_is_not_lost)
{
    struct schedule schedule = {.started_ms = START};
    schedule_begin(&schedule, START);
    schedule.news = NEWS_EXIT;
    schedule_end(&schedule, false, START + 1);
    ck_assert_uint_le(schedule_due(&schedule), START + 1);
}

TEST(the_job_waits_briefly_for_a_failure_and_never_for_figures)
{
    struct schedule schedule = after_a_write(START, 1, true);
    ck_assert_uint_eq(schedule_deadline(&schedule, NEWS_URGENT, START + 5), START + 255);
    ck_assert_uint_eq(schedule_deadline(&schedule, NEWS_FIGURES, START + 5), 0);
}

TEST(a_write_that_hangs_costs_the_job_a_second_in_all)
{
    struct schedule schedule = {.started_ms = START};
    schedule_begin(&schedule, START);
    ck_assert_uint_eq(schedule_deadline(&schedule, NEWS_URGENT, START + HOUR), START + 250);
    ck_assert_uint_eq(schedule_deadline(&schedule, NEWS_EXIT, START + HOUR), START + 1000);
}

TEST(after_a_slow_write_only_the_exit_waits)
{
    struct schedule schedule = after_a_write(START, 300, true);
    ck_assert_uint_eq(schedule_deadline(&schedule, NEWS_URGENT, START + 400), 0);
    ck_assert_uint_eq(schedule_deadline(&schedule, NEWS_EXIT, START + 400), START + 1400);
}
