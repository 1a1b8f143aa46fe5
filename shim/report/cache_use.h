/* How much of the job's memory on a card PyTorch and CuPy use, and how much they merely cache, as
 * they last said. Plain data: all zeroes means that neither has been asked. */
#pragma once

#include "shim/rules/callers.h"

#include <stdbool.h>
#include <stdint.h>

/* One framework's answer. */
struct cache_reading {
    uint64_t ms; /* clock_ms(); 0 for none */
    uint64_t in_use, cached;
    uint64_t most_in_use; /* ever */
    uint64_t live;        /* the job's memory then */
};

struct cache_use {
    struct cache_reading readings[CALLER_COUNT];
    uint64_t cached; /* by all of them, less what has gone back to the driver since */
    uint64_t live;   /* the job's memory, when `cached` was last brought up to date */
};

/* `live` is the job's memory now. */
void cache_use_note(struct cache_use *use, enum caller framework, struct cache_reading reading,
                    uint64_t live);

/* A framework frees only what it has cached, and allocates only what it is about to use. */
void cache_use_follow(struct cache_use *use, uint64_t live);

/* Whether the answer is about the job as it is with `live` bytes, and not a larger or smaller one.
 */
bool cache_reading_describes(const struct cache_reading *reading, uint64_t live);

bool cache_use_is_known(const struct cache_use *use);

/* Whether the two differ in nothing but when the frameworks were asked. */
bool cache_use_is_same(const struct cache_use *one, const struct cache_use *other);
