#include "shim/report/trend.h"

#include "shim/base/size.h"
#include "tests/unit/unit.h"

enum { SAMPLE_MS = 2000 };

static struct trend trend;
static struct level level = {.bytes = GiB};

/* `times` over, the job stays level for `samples` and then takes `bytes` more. */
static void grow(int times, int samples, uint64_t bytes)
{
    for (int i = 0; i < times * samples; i++) {
        level.ms += SAMPLE_MS;
        level.bytes += (i + 1) % samples ? 0 : bytes;
        trend_sample(&trend, level);
    }
}

static bool is_rising(void)
{
    return trend_is_rising(&trend, level.ms);
}

TEST_LOOP(a_leak_is_seen_at_any_pace, 3)
{
    grow(20, (int[]){1, 30, 1800}[_i], 20 * MiB);
    ck_assert(is_rising());
}

TEST(weights_gradients_and_an_optimisers_state_are_no_leak)
{
    grow(3, 1, GiB);
    ck_assert(!is_rising());
}

TEST(a_job_that_has_levelled_off_is_not_growing)
{
    grow(20, 1, 20 * MiB);
    grow(1, 100, 0);
    ck_assert(!is_rising());
}

TEST(a_leak_is_dated_from_its_own_start_and_not_the_jobs)
{
    grow(5, 1, GiB);
    grow(1, 1000, 0);
    struct level start = level;
    grow(20, 1, 20 * MiB);
    ck_assert(is_rising());
    ck_assert_uint_eq(trend.first.ms, start.ms + SAMPLE_MS);
    ck_assert_uint_eq(trend.last.bytes - trend.first.bytes, 19 * (20 * MiB));
}

TEST(memory_that_is_given_back_ends_the_run)
{
    grow(20, 1, 20 * MiB);
    level.bytes = GiB;
    grow(1, 1, 0);
    ck_assert(!is_rising());
}
