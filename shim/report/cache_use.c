#include "shim/report/cache_use.h"

#include "shim/base/size.h"

void cache_use_note(struct cache_use *use, enum caller framework, struct cache_reading reading,
                    uint64_t live)
{
    /* The job can reset PyTorch's own peak, and CuPy keeps none. */
    reading.most_in_use =
        max(max(reading.most_in_use, reading.in_use), use->readings[framework].most_in_use);
    reading.live = live;
    use->readings[framework] = reading;
    use->cached = 0;
    for (enum caller caller = 0; caller < CALLER_COUNT; caller++)
        use->cached += use->readings[caller].cached;
    use->cached = min(use->cached, live);
    use->live = live;
}

void cache_use_follow(struct cache_use *use, uint64_t live)
{
    use->cached = minus(use->cached, minus(use->live, live));
    use->live = live;
}

bool cache_reading_describes(const struct cache_reading *reading, uint64_t live)
{
    enum { DRIFT_PARTS = 50 }; /* a change of less than this part misleads nobody */
    return reading->ms && max(reading->live, live) - min(reading->live, live) <= live / DRIFT_PARTS;
}

bool cache_use_is_known(const struct cache_use *use)
{
    for (enum caller caller = 0; caller < CALLER_COUNT; caller++)
        if (use->readings[caller].ms)
            return true;
    return false;
}

bool cache_use_is_same(const struct cache_use *one, const struct cache_use *other)
{
    for (enum caller caller = 0; caller < CALLER_COUNT; caller++) {
        const struct cache_reading *a = &one->readings[caller];
        const struct cache_reading *b = &other->readings[caller];
        if (a->in_use != b->in_use || a->cached != b->cached || a->most_in_use != b->most_in_use)
            return false;
    }
    return true;
}
