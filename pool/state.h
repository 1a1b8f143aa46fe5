/*
 * What a pool is made of, and the moves of a block from state to state. The table, the cache and
 * the arena only keep the blocks; these moves keep the counts. Private to the pool.
 */
#pragma once

#include "pool/arena.h"
#include "pool/cache.h"
#include "pool/table.h"

/* Idle blocks may add a quarter to the job's peak: uncapped, varying shapes hold many times it. */
enum { CAP_DIVISOR = 4 };
/* A quarter of a small job's peak would not hold its working set of 2 MiB pages. */
#define LEAST_CAP_MARGIN (64 * MIB)

struct pool {
    struct pool_counts counts;
    size_t cap;         /* on live and idle bytes; see pool_evict_excess */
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

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline bool is_poolable(size_t size)
{
    return size > 0 && size <= LARGEST_SIZE;
}

static inline size_t cap_for(size_t peak_asked)
{
    return peak_asked + larger(peak_asked / CAP_DIVISOR, LEAST_CAP_MARGIN);
}

static inline void make_live(struct pool *pool, struct block *block, size_t asked)
{
    struct pool_counts *counts = &pool->counts;
    block->state = BLOCK_LIVE;
    block->asked = asked;
    counts->blocks++;
    counts->live += block_size(block);
    counts->asked += asked;
    if (counts->live > counts->peak_live)
        counts->peak_live = counts->live;
    if (counts->asked > counts->peak_asked) {
        counts->peak_asked = counts->asked;
        pool->cap = larger(pool->cap, cap_for(counts->asked));
    }
}

static inline void end_live(struct pool *pool, const struct block *block)
{
    pool->counts.blocks--;
    pool->counts.live -= block_size(block);
}

static inline void end_whole(struct pool *pool, const struct block *block)
{
    end_live(pool, block);
    pool->counts.asked -= block->asked;
    pool->slack -= block_size(block) - block_round(block->asked);
    cache_note_freed(&pool->cache, block->bin);
}

static inline void make_idle(struct pool *pool, struct block *block)
{
    cache_put(&pool->cache, block);
    pool->counts.idle += block_size(block);
}

static inline void take_idle(struct pool *pool, struct block *block)
{
    cache_take(&pool->cache, block);
    pool->counts.idle -= block_size(block);
}

static inline void make_whole(struct block *block)
{
    block->kind = BLOCK_WHOLE;
    block->bin = (uint16_t)cache_bin(block_size(block));
}

static inline void make_slab(struct pool *pool, struct block *block, enum block_kind kind)
{
    arena_add_slab(&pool->arena, block, kind);
    pool->counts.slabs += block_size(block);
    pool->counts.slab_free += block_size(block);
}

static inline void end_slab(struct pool *pool, struct block *block)
{
    make_whole(block);
    pool->counts.slabs -= block_size(block);
    pool->counts.slab_free -= block_size(block);
    cache_note_freed(&pool->cache, block->bin);
}

/* Returns the grown slab that this empties, as a whole block on no list, or NULL. */
static inline struct block *end_sub_block(struct pool *pool, struct block *block)
{
    end_live(pool, block);
    pool->counts.slab_free += block_size(block);
    struct block *slab = arena_free(&pool->arena, &pool->table, block);
    if (slab)
        end_slab(pool, slab);
    return slab;
}

static inline struct pool_span let_go(struct pool *pool, struct block *block)
{
    struct pool_span span = {block->address, block_size(block)};
    table_remove(&pool->table, block);
    return span;
}

/* A record of a driver allocation, on no list; or NULL. */
static inline struct block *new_whole(struct pool *pool, uint64_t address, size_t size)
{
    struct block *known = table_at(&pool->table, address);
    if (known) {
        /* The driver is right: the job must have freed the old block by a route with no hook. */
        if (known->kind != BLOCK_WHOLE || known->state != BLOCK_LIVE)
            return NULL;
        end_whole(pool, known);
        table_remove(&pool->table, known);
    }
    struct block *block = table_add(&pool->table, address, block_units(size));
    if (block)
        make_whole(block);
    return block;
}

static inline struct block *new_live(struct pool *pool, uint64_t address, size_t size, size_t asked)
{
    struct block *block = new_whole(pool, address, size);
    if (block) {
        make_live(pool, block, asked);
        pool->slack += size - block_round(asked);
        /* A job that the driver's rounding alone takes past the cap could else keep nothing. */
        size_t unpooled = pool->counts.live - pool->slack;
        if (unpooled > cap_for(pool->counts.peak_asked))
            pool->cap = larger(pool->cap, unpooled + LEAST_CAP_MARGIN);
    }
    return block;
}
