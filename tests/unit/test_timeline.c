#include "shim/report/timeline.h"

#include "tests/unit/figures.h"
#include "tests/unit/unit.h"

static struct timeline timeline;

static struct snapshot card_at(uint64_t ms, uint64_t live)
{
    return (struct snapshot){.ms = ms, .total = 16 * GiB, .free = 15 * GiB - live, .live = live};
}

static void sample(uint64_t ms, uint64_t live)
{
    struct snapshot card = card_at(ms, live);
    timeline_sample(&timeline, &card);
}

static void event(uint64_t ms, enum event_kind kind, uint64_t bytes)
{
    struct snapshot card = card_at(ms, 0);
    timeline_event(&timeline, &card, kind, NULL, bytes);
}

static uint64_t random_below(uint64_t bound)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 16) % bound;
}

TEST(usage_adds_up_to_the_total_whatever_was_measured)
{
    for (int i = 0; i < 2000; i++) {
        struct snapshot card = {.total = 8 * GiB, .free = random_below(4 * GiB)};
        card.live = random_below(4 * GiB);
        card.idle = random_below(GiB);
        card.held = random_below(GiB);
        card.libraries[LIBRARY_CUDNN] = random_below(GiB);
        card.libraries[LIBRARY_NCCL] = random_below(GiB);
        struct usage u = snapshot_usage(&card);
        ck_assert_uint_eq(u.live + u.idle + u.held + u.libraries + u.rest + card.free, card.total);
        ck_assert_uint_le(u.rest, card.total);
        ck_assert_uint_eq(u.libraries, u.library[LIBRARY_CUDNN] + u.library[LIBRARY_NCCL]);
        ck_assert_uint_eq(u.live, card.live);
    }
}

TEST(a_card_that_does_not_change_takes_one_sample)
{
    for (uint64_t ms = 0; ms < 1000; ms++)
        sample(ms, GiB);
    ck_assert_uint_eq(timeline.sample_count, 1);
}

/* All in one millisecond, and spread over a week. */
TEST_LOOP(a_long_run_keeps_its_start_its_peak_and_its_end, 2)
{
    enum { CHANGES = 100000, PEAK_AT = 31234 };
    uint64_t gap = _i * 6000ULL;
    for (uint64_t i = 0; i < CHANGES; i++)
        sample(5 + i * gap, i == PEAK_AT ? 9 * GiB : GiB + i % 7 * MiB);

    ck_assert_uint_le(timeline.sample_count, TIMELINE_SAMPLES);
    ck_assert_uint_eq(timeline.samples[0].ms, 5);
    ck_assert_uint_eq(timeline.samples[timeline.sample_count - 1].ms, 5 + (CHANGES - 1) * gap);
    int peaks = 0;
    for (size_t i = 1; i < timeline.sample_count; i++) {
        const struct sample *now = &timeline.samples[i];
        peaks += now->live == 9 * GiB && now->ms == 5 + PEAK_AT * gap;
        ck_assert_uint_le(now->ms - now[-1].ms, CHANGES * gap / 32); /* in order, and no hole */
    }
    ck_assert_int_eq(peaks, 1);
}

TEST(thinning_does_not_make_a_spike_last)
{
    sample(0, GiB);
    sample(1, 9 * GiB);
    sample(2, 2 * GiB);
    for (uint64_t i = 0; i < 5000; i++)
        sample(3600000 + i * 100, GiB + i % 2);
    ck_assert_uint_eq(timeline.samples[1].live, 9 * GiB);
    ck_assert_uint_eq(timeline.samples[2].ms, 2);
}

TEST(a_burst_of_one_event_is_counted_as_one)
{
    event(0, EVENT_REFUSAL, 1);
    event(1, EVENT_REFUSAL, 3);
    event(2, EVENT_REFUSAL, 2);
    event(5000, EVENT_REFUSAL, 1);
    event(5000, EVENT_LOAN, 1);
    ck_assert_uint_eq(timeline.event_count, 3);
    ck_assert_uint_eq(timeline.events[0].count, 3);
    ck_assert_uint_eq(timeline.events[0].bytes, 3);
}

TEST(of_too_many_events_the_first_and_last_are_kept_and_the_rest_counted)
{
    for (uint64_t i = 0; i < 1000; i++)
        event(i, i % 2 ? EVENT_LOAN : EVENT_REFUSAL, i);
    ck_assert_uint_eq(timeline.event_count, TIMELINE_EVENTS);
    ck_assert_uint_eq(timeline.events_dropped, 1000 - TIMELINE_EVENTS);
    for (size_t i = 0; i < TIMELINE_EVENTS; i++)
        ck_assert_uint_eq(timeline.events[i].bytes,
                          i < TIMELINE_EVENTS / 2 ? i : 1000 - TIMELINE_EVENTS + i);
}

TEST(growth_is_seen_after_a_large_block_among_small_ones_and_outlives_the_last_frees)
{
    timeline_allocated(&timeline, 4 * GiB);
    for (uint64_t i = 1; i <= 20; i++) {
        timeline_allocated(&timeline, 10 * i * MiB);
        if (i > 1) {
            timeline_allocated(&timeline, KiB);
            timeline_freed(&timeline, KiB);
        }
    }
    for (uint64_t i = 1; i <= 20; i++)
        timeline_freed(&timeline, 10 * i * MiB);
    ck_assert_uint_eq(timeline.growth.count, 20);
    ck_assert_uint_eq(timeline.growth.first, 10 * MiB);
    ck_assert_uint_eq(timeline.growth.last, 200 * MiB);
    ck_assert_uint_eq(timeline.growth.sum, 2100 * MiB);
}

TEST(a_buffer_that_is_freed_as_it_grows_is_not_growth)
{
    timeline_allocated(&timeline, MiB);
    for (uint64_t i = 2; i <= 20; i++) {
        timeline_allocated(&timeline, i * MiB);
        timeline_freed(&timeline, i * MiB);
    }
    ck_assert_uint_le(timeline.growth.count, 2);
}

/* As realloc does: the new block comes first, and then the old one goes. */
TEST(a_buffer_that_is_copied_to_a_larger_one_is_not_growth)
{
    timeline_allocated(&timeline, MiB);
    for (uint64_t i = 2; i <= 20; i++) {
        timeline_allocated(&timeline, i * MiB);
        timeline_freed(&timeline, (i - 1) * MiB);
    }
    ck_assert_uint_le(timeline.growth.count, 2);
}
