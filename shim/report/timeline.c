#include "shim/report/timeline.h"

#include <stdbool.h>
#include <string.h>

#include "shim/base/size.h"

/* A training step makes other allocations between those that rise; this many end the run. */
enum { GROWTH_PATIENCE = 16 };

static bool same_figures(const struct sample *a, const struct sample *b)
{
    return a->live == b->live && a->idle == b->idle && a->held == b->held &&
           a->libraries == b->libraries && a->rest == b->rest && a->cached == b->cached;
}

/*
 * Of each step, keeps the sample where the job held most, so that no peak is lost, and the last,
 * so that a spike is not drawn as lasting. The very first sample always stays.
 */
static void thin(struct timeline *timeline)
{
    struct sample *samples = timeline->samples;
    uint64_t start = samples[0].ms;
    size_t kept = 1;
    for (size_t first = 1, end; first < timeline->sample_count; first = end) {
        uint64_t step = (samples[first].ms - start) / timeline->step_ms;
        size_t highest = first;
        for (end = first + 1; end < timeline->sample_count; end++) {
            if ((samples[end].ms - start) / timeline->step_ms != step)
                break;
            if (samples[end].live > samples[highest].live)
                highest = end;
        }
        samples[kept++] = samples[highest];
        if (highest != end - 1)
            samples[kept++] = samples[end - 1];
    }
    timeline->sample_count = kept;
}

/* Frees a quarter of the samples at least, so that the cost of thinning is spread over many. */
static void make_room(struct timeline *timeline)
{
    if (timeline->step_ms == 0)
        timeline->step_ms = 1;
    for (thin(timeline); timeline->sample_count > TIMELINE_SAMPLES * 3 / 4; thin(timeline))
        timeline->step_ms *= 2;
}

void timeline_sample(struct timeline *timeline, const struct snapshot *card)
{
    if (card->total == 0)
        return;
    struct usage usage = snapshot_usage(card);
    struct sample sample = {card->ms,        usage.live, usage.idle,  usage.held,
                            usage.libraries, usage.rest, .cached = -1};
    if (cache_use_is_known(&card->caches))
        sample.cached = (int64_t)min(card->caches.cached, usage.live);
    if (usage.libraries > timeline->libraries_peak)
        timeline->libraries_peak = usage.libraries;

    if (timeline->sample_count > 0) {
        const struct sample *last = &timeline->samples[timeline->sample_count - 1];
        if (same_figures(last, &sample))
            return;
        if (sample.ms < last->ms)
            sample.ms = last->ms;
    }
    if (timeline->sample_count == TIMELINE_SAMPLES)
        make_room(timeline);
    timeline->samples[timeline->sample_count++] = sample;
}

static bool same_call(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

/* The first events tell how the job set itself up and the last how it ended: drop between them. */
static void drop_event(struct timeline *timeline)
{
    struct event *middle = &timeline->events[TIMELINE_EVENTS / 2];
    timeline->events_dropped += middle->count;
    timeline->event_count--;
    memmove(middle, middle + 1, (timeline->event_count - TIMELINE_EVENTS / 2) * sizeof *middle);
}

void timeline_event(struct timeline *timeline, const struct snapshot *card, enum event_kind kind,
                    const char *call, uint64_t bytes)
{
    timeline_sample(timeline, card);

    struct event event = {.ms = card->ms, .bytes = bytes, .count = 1, .call = call, .kind = kind};
    if (timeline->event_count > 0) {
        struct event *last = &timeline->events[timeline->event_count - 1];
        if (event.ms < last->ms)
            event.ms = last->ms;
        if (last->kind == kind && same_call(last->call, call) &&
            event.ms - last->ms < TIMELINE_BURST_MS) {
            last->count++;
            if (bytes > last->bytes)
                last->bytes = bytes;
            return;
        }
    }
    if (timeline->event_count == TIMELINE_EVENTS)
        drop_event(timeline);
    timeline->events[timeline->event_count++] = event;
}

void timeline_allocated(struct timeline *timeline, uint64_t bytes)
{
    struct growth *run = &timeline->rising;
    if (bytes <= run->last) {
        if (run->count > 1 && ++timeline->rising_stall < GROWTH_PATIENCE)
            return;
        *run = (struct growth){0};
    }
    timeline->rising_stall = 0;
    if (run->count++ == 0)
        run->first = bytes;
    run->last = bytes;
    run->sum += bytes;

    const struct growth *best = &timeline->growth;
    if (run->count > best->count || (run->count == best->count && run->sum > best->sum))
        timeline->growth = *run;
}

void timeline_freed(struct timeline *timeline, uint64_t bytes)
{
    if (bytes >= timeline->rising.first && bytes <= timeline->rising.last)
        timeline->rising = (struct growth){0};
}
