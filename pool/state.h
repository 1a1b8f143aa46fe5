/* What a pool is made of, for the pool and its checker. */
#pragma once

#include "pool/arena.h"
#include "pool/cache.h"
#include "pool/table.h"

struct pool {
    struct pool_counts counts;
    size_t cap;         /* on live and idle bytes; follows peak_asked */
    size_t slack;       /* what live whole blocks have beyond their rounded requests */
    size_t slack_limit; /* on slack */
    bool keeps_idle;
    bool is_arena;
    uint64_t generation; /* how often it has forgotten: older tickets are void */

    struct block *deferred; /* oldest first */
    uint64_t ever_deferred;
    uint64_t ever_reclaimed;

    struct table table;
    struct cache cache;
    struct arena arena;
};
