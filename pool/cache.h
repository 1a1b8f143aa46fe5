/*
 * The idle whole blocks, and the recent history of each size, which says whether to keep one.
 *
 * A size *churns* when it is asked for within POOL_LINGER_MS of being freed, and goes on churning
 * for as long again. Any other free may be making room for another process, so it is not kept.
 */
#pragma once

#include "pool/bins.h"

/* All zeros is an empty cache. */
struct cache {
    uint64_t now;
    struct bins idle;
    struct cache_history {
        uint64_t freed_until;
        uint64_t churns_until;
    } history[BINS_COUNT];
};

/* Every size that the driver rounds to has a bin to itself, up to 512 MiB. */
static inline unsigned cache_bin(size_t size)
{
    if (size <= SMALL_SIZE)
        return block_units(size) - 1;
    return SMALL_SIZE / POOL_ALIGNMENT + bins_scale((uint32_t)((size - 1) / DEVICE_PAGE));
}

static inline void cache_note_asked(struct cache *cache, unsigned bin)
{
    if (cache->now < cache->history[bin].freed_until)
        cache->history[bin].churns_until = cache->now + POOL_LINGER_MS;
}

static inline void cache_note_freed(struct cache *cache, unsigned bin)
{
    cache->history[bin].freed_until = cache->now + POOL_LINGER_MS;
}

static inline bool cache_churns(const struct cache *cache, unsigned bin)
{
    return cache->now < cache->history[bin].churns_until;
}

/* The smallest idle block of at least `size`, or NULL. It stays idle until taken. */
static inline struct block *cache_fit(const struct cache *cache, size_t size)
{
    return bins_fit(&cache->idle, cache_bin(size), block_units(size));
}

static inline void cache_take(struct cache *cache, struct block *block)
{
    bins_remove(&cache->idle, block);
    cache_note_asked(cache, block->bin);
}

static inline void cache_put(struct cache *cache, struct block *block)
{
    block->state = BLOCK_IDLE;
    block->idle_until = cache->now + POOL_LINGER_MS;
    bins_add(&cache->idle, block);
}

/* The largest block that has been idle for POOL_LINGER_MS, or NULL. */
static inline struct block *cache_aged(const struct cache *cache)
{
    const struct block *newest = bins_largest(&cache->idle);
    for (; newest; newest = bins_below(&cache->idle, newest->bin))
        if (newest->prev->idle_until <= cache->now)
            return newest->prev;
    return NULL;
}
