/* The pool as a whole: its life, eviction and look-up. Requests are in alloc.c and free.c. */
#include "pool/state.h"

#include <stdlib.h>
#include <string.h>

/* Slack is kept to a hundredth of the card: unlike idle blocks, it cannot be given back. */
enum { SLACK_DIVISOR = 100 };

struct pool *pool_create(size_t card_size)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->slack_limit = card_size / SLACK_DIVISOR;
    pool->keeps_idle = true;
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (pool)
        table_clear(&pool->table);
    free(pool);
}

void pool_forget(struct pool *pool)
{
    table_clear(&pool->table);
    memset(&pool->cache.idle, 0, sizeof pool->cache.idle);
    memset(&pool->cache.history, 0, sizeof pool->cache.history);
    memset(&pool->arena, 0, sizeof pool->arena);
    pool->counts = (struct pool_counts){.hits = pool->counts.hits, .misses = pool->counts.misses};
    pool->cap = pool->slack = 0;
    pool->is_arena = false;
    pool->deferred = NULL;
    pool->ever_reclaimed = pool->ever_deferred;
    pool->generation++;
}

const struct pool_counts *pool_counts(const struct pool *pool)
{
    return &pool->counts;
}

void pool_keep_idle(struct pool *pool, bool keep)
{
    pool->keeps_idle = keep;
}

void pool_tick(struct pool *pool, uint64_t now_ms)
{
    /* A thread may have read the clock before it waited for the lock. */
    if (now_ms > pool->cache.now)
        pool->cache.now = now_ms;
}

/* Giving back */

static struct pool_span evict_idle(struct pool *pool, struct block *block)
{
    if (!block)
        return (struct pool_span){0};
    bins_remove(&pool->cache.idle, block);
    pool->counts.idle -= block_size(block);
    return let_go(pool, block);
}

struct pool_span pool_evict(struct pool *pool, enum pool_evict which)
{
    if (which == POOL_EVICT_AGED)
        return evict_idle(pool, cache_aged(&pool->cache));
    if (which == POOL_EVICT_IDLE || pool->counts.idle)
        return evict_idle(pool, bins_largest(&pool->cache.idle));
    struct block *slab = arena_take_first(&pool->arena);
    if (!slab)
        return (struct pool_span){0};
    end_slab(pool, slab);
    return let_go(pool, slab);
}

bool pool_has_aged(const struct pool *pool)
{
    return cache_aged(&pool->cache) != NULL;
}

struct pool_span pool_evict_excess(struct pool *pool, size_t incoming)
{
    const struct pool_counts *counts = &pool->counts;
    if (incoming > LARGEST_SIZE)
        return (struct pool_span){0};
    size_t cap = larger(pool->cap, cap_for(counts->asked + incoming));
    if (counts->live + counts->idle + counts->slab_free + block_round(incoming) <= cap)
        return (struct pool_span){0};
    return evict_idle(pool, bins_largest(&pool->cache.idle));
}

/* Looking up any pointer */

static enum pool_place place_in(const struct block *block, uint64_t address)
{
    if (!block)
        return POOL_OUTSIDE;
    /* Until its free has returned, a block is the job's. */
    bool owned = block->state == BLOCK_LIVE || block->state == BLOCK_FREEING;
    if (!owned || address - block->address >= block->asked)
        return POOL_VACANT;
    return block->kind == BLOCK_WHOLE ? POOL_WHOLE : POOL_SUB_BLOCK;
}

enum pool_place pool_find(struct pool *pool, uint64_t address, struct pool_span *found)
{
    const struct block *block = table_around(&pool->table, address);
    enum pool_place place = place_in(block, address);
    if (place == POOL_WHOLE || place == POOL_SUB_BLOCK)
        *found = (struct pool_span){block->address, block->asked};
    return place;
}

enum pool_place pool_pin(struct pool *pool, uint64_t address)
{
    struct block *block = table_around(&pool->table, address);
    /* The driver takes a pointer into the padding as well. */
    if (block && place_in(block, block->address) == POOL_WHOLE)
        block->pinned = true;
    return place_in(block, address);
}
