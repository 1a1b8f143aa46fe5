#include "shim/report/trend.h"

#include "shim/base/size.h"

enum {
    RISES_MIN = 3,   /* weights, gradients and an optimiser's state make two */
    PACE_CHANGE = 8, /* a wait this many times longer or shorter than the others starts a run */
    LEVEL_MS = 4000, /* long enough to hold a sample that was no new high */
};

static uint64_t mean_wait(const struct trend *trend)
{
    return (trend->last.ms - trend->first.ms) / trend->rises;
}

static bool keeps_pace(const struct trend *trend, uint64_t ms)
{
    uint64_t wait = minus(ms, trend->last.ms);
    /* A single long wait was the level stretch before the run. */
    return wait <= PACE_CHANGE * mean_wait(trend) &&
           (trend->rises > 1 || PACE_CHANGE * wait >= mean_wait(trend));
}

void trend_sample(struct trend *trend, struct level now)
{
    uint64_t halfway = trend->first.bytes + (trend->last.bytes - trend->first.bytes) / 2;
    if (!trend->first.bytes || now.bytes < halfway) {
        *trend = (struct trend){now, now, 0};
    } else if (now.bytes > trend->last.bytes) {
        if (trend->rises && !keeps_pace(trend, now.ms))
            *trend = (struct trend){.first = trend->last};
        trend->last = now;
        trend->rises++;
    }
}

bool trend_is_rising(const struct trend *trend, uint64_t ms)
{
    return trend->rises >= RISES_MIN && trend->last.ms > trend->first.ms && keeps_pace(trend, ms);
}

bool trend_is_level(const struct trend *trend, uint64_t ms)
{
    return trend->last.bytes && minus(ms, trend->last.ms) > LEVEL_MS;
}
