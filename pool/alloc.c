/* Which block serves a request, and what to ask of the driver when none does. */
#include "pool/state.h"

enum {
    /* A block may serve a request of half its size, within the pool's limit on slack. */
    SLACK_FACTOR = 2,
    /* An arena grows by an eighth, so the slabs stay few and a grown one soon fills. */
    GROWTH_DIVISOR = 8,
};

/* Enough small requests to repay a call to the driver, and little enough for any card. */
#define LEAST_GROWTH (16 * MIB)

static struct block *alloc_whole(struct pool *pool, size_t size)
{
    size_t rounded = block_round(size);
    struct block *block = cache_fit(&pool->cache, rounded);
    if (!block)
        return NULL;
    size_t slack = block_size(block) - rounded;
    if (slack) {
        if (block_size(block) > SLACK_FACTOR * rounded || pool->slack + slack > pool->slack_limit)
            return NULL;
        pool->slack += slack;
    }
    take_idle(pool, block);
    return block;
}

static struct block *alloc_sub_block(struct pool *pool, size_t size)
{
    if (!table_reserve(&pool->table))
        return NULL;
    uint32_t units = block_units(size);
    struct block *block = arena_alloc(&pool->arena, &pool->table, units);
    if (!block) {
        struct block *slab = cache_fit(&pool->cache, size);
        if (!slab)
            return NULL;
        take_idle(pool, slab);
        make_slab(pool, slab, BLOCK_IN_GROWN_SLAB);
        block = arena_alloc(&pool->arena, &pool->table, units);
    }
    pool->counts.slab_free -= block_size(block);
    return block;
}

uint64_t pool_alloc(struct pool *pool, size_t size)
{
    if (!is_poolable(size))
        return 0;
    struct block *block = pool->is_arena ? alloc_sub_block(pool, size) : alloc_whole(pool, size);
    if (!block)
        return 0;
    make_live(pool, block, size);
    pool->counts.hits++;
    return block->address;
}

size_t pool_round(size_t size)
{
    return is_poolable(size) ? block_round(size) : size;
}

size_t pool_block_size(const struct pool *pool, size_t size)
{
    return pool->keeps_idle ? pool_round(size) : size;
}

bool pool_add_block(struct pool *pool, uint64_t address, size_t allocated, size_t asked)
{
    if (!address || !is_poolable(allocated) || !is_poolable(asked) || asked > allocated)
        return false;
    struct block *block = new_live(pool, address, block_round(allocated), asked);
    if (!block)
        return false;
    /* The driver checks copies against the size it was asked for, not the size it charges. */
    block->pinned = allocated != block_size(block);
    cache_note_asked(&pool->cache, block->bin);
    pool->counts.misses++;
    return true;
}

size_t pool_slab_size(const struct pool *pool, size_t size)
{
    return pool_round(larger(size, larger(pool->counts.slabs / GROWTH_DIVISOR, LEAST_GROWTH)));
}

bool pool_add_slab(struct pool *pool, uint64_t address, size_t size)
{
    if (!address || address % POOL_ALIGNMENT || !is_poolable(size) || size != block_round(size))
        return false;
    struct block *block = new_whole(pool, address, size);
    if (!block)
        return false;
    if (pool->is_arena)
        make_idle(pool, block);
    else
        make_slab(pool, block, BLOCK_IN_FIRST_SLAB);
    pool->is_arena = true;
    pool->counts.misses++;
    return true;
}

size_t pool_largest_fit(const struct pool *pool)
{
    return (size_t)arena_largest_fit(&pool->arena) * POOL_ALIGNMENT;
}
