/* The pool's rules and counts. The table, the cache and the arena only keep the blocks. */
#include "pool/state.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Idle blocks may add a quarter to the job's peak: uncapped, varying shapes hold many times it.
     */
    CAP_DIVISOR = 4,
    /* A block may serve a request of half its size, */
    SLACK_FACTOR = 2,
    /* while all such slack is a hundredth of the card: unlike idle blocks, it cannot be given back.
     */
    SLACK_DIVISOR = 100,
    /* An arena grows by an eighth, so the slabs stay few and a grown one soon fills. */
    GROWTH_DIVISOR = 8,
};

/* A quarter of a small job's peak would not hold its working set of 2 MiB pages. */
#define LEAST_CAP_MARGIN (64 * MIB)
/* Enough small requests to repay a call to the driver, and little enough for any card. */
#define LEAST_GROWTH (16 * MIB)

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static bool is_poolable(size_t size)
{
    return size > 0 && size <= LARGEST_SIZE;
}

static size_t cap_for(size_t peak_asked)
{
    return peak_asked + larger(peak_asked / CAP_DIVISOR, LEAST_CAP_MARGIN);
}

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

/* Moving a block from state to state */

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
        pool->cap = cap_for(counts->asked);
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

static void make_whole(struct block *block)
{
    block->kind = BLOCK_WHOLE;
    block->bin = (uint16_t)cache_bin(block_size(block));
}

static void make_slab(struct pool *pool, struct block *block, enum block_kind kind)
{
    arena_add_slab(&pool->arena, block, kind);
    pool->counts.slabs += block_size(block);
    pool->counts.slab_free += block_size(block);
}

static void end_slab(struct pool *pool, struct block *block)
{
    make_whole(block);
    pool->counts.slabs -= block_size(block);
    pool->counts.slab_free -= block_size(block);
    cache_note_freed(&pool->cache, block->bin);
}

/* Returns the grown slab that this empties, as a whole block on no list, or NULL. */
static struct block *end_sub_block(struct pool *pool, struct block *block)
{
    end_live(pool, block);
    pool->counts.slab_free += block_size(block);
    struct block *slab = arena_free(&pool->arena, &pool->table, block);
    if (slab)
        end_slab(pool, slab);
    return slab;
}

static struct pool_span let_go(struct pool *pool, struct block *block)
{
    struct pool_span span = {block->address, block_size(block)};
    table_remove(&pool->table, block);
    return span;
}

/* A record of a driver allocation, on no list; or NULL. */
static struct block *new_whole(struct pool *pool, uint64_t address, size_t size)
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

static struct block *new_live(struct pool *pool, uint64_t address, size_t size, size_t asked)
{
    struct block *block = new_whole(pool, address, size);
    if (block) {
        make_live(pool, block, asked);
        pool->slack += size - block_round(asked);
    }
    return block;
}

/* Allocating */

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
    uint32_t units = block_units(size);
    struct block *block = arena_alloc(&pool->arena, &pool->table, units);
    if (!block) {
        struct block *slab = cache_fit(&pool->cache, size);
        /* Without a record for its other part, the slab would be left empty and yet not idle. */
        if (!slab || !table_reserve(&pool->table))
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

/* Freeing */

static inline bool is_worth_keeping(const struct pool *pool, const struct block *block)
{
    return pool->keeps_idle && cache_churns(&pool->cache, block->bin);
}

/* Of a whole block that is still counted as live. */
static inline bool may_keep(const struct pool *pool, const struct block *block)
{
    return is_worth_keeping(pool, block) && !block->pinned &&
           pool->counts.live + pool->counts.idle <= pool->cap;
}

static enum pool_free release(struct pool *pool, struct block *block, struct pool_ticket *ticket)
{
    ticket->release = let_go(pool, block);
    ticket->block = NULL;
    return POOL_FREE_RELEASE;
}

static enum pool_free release_whole(struct pool *pool, struct pool_ticket *ticket)
{
    ticket->asked = ticket->block->asked;
    end_whole(pool, ticket->block);
    return release(pool, ticket->block, ticket);
}

static bool is_void(const struct pool *pool, const struct pool_ticket *ticket)
{
    return ticket->generation != pool->generation;
}

enum pool_free pool_free_begin(struct pool *pool, uint64_t address, struct pool_ticket *ticket)
{
    struct block *block = table_at(&pool->table, address);
    if (!block)
        return POOL_FREE_UNKNOWN;
    if (block->state != BLOCK_LIVE)
        return POOL_FREE_INVALID;
    ticket->block = block;
    ticket->generation = pool->generation;
    ticket->sub_block = block->kind != BLOCK_WHOLE;
    if (!ticket->sub_block && !may_keep(pool, block))
        return release_whole(pool, ticket);
    block->state = BLOCK_FREEING;
    return POOL_FREE_WAIT;
}

static enum pool_free finish_sub_block(struct pool *pool, struct pool_ticket *ticket)
{
    pool->counts.asked -= ticket->block->asked;
    struct block *slab = end_sub_block(pool, ticket->block);
    if (!slab)
        return POOL_FREE_DONE;
    if (!is_worth_keeping(pool, slab))
        return release(pool, slab, ticket);
    make_idle(pool, slab);
    return POOL_FREE_DONE;
}

enum pool_free pool_free_finish(struct pool *pool, struct pool_ticket *ticket)
{
    if (is_void(pool, ticket))
        return POOL_FREE_DONE;
    if (ticket->sub_block)
        return finish_sub_block(pool, ticket);
    struct block *block = ticket->block;
    if (!may_keep(pool, block))
        return release_whole(pool, ticket);
    end_whole(pool, block);
    make_idle(pool, block);
    return POOL_FREE_DONE;
}

enum pool_free pool_free_drop(struct pool *pool, struct pool_ticket *ticket)
{
    if (!is_void(pool, ticket) && !ticket->sub_block)
        return release_whole(pool, ticket);
    pool_free_defer(pool, ticket);
    return POOL_FREE_DONE;
}

void pool_free_defer(struct pool *pool, struct pool_ticket *ticket)
{
    if (is_void(pool, ticket))
        return;
    struct block *block = ticket->block;
    pool->counts.asked -= block->asked;
    pool->counts.deferred += block_size(block);
    block->state = BLOCK_DEFERRED;
    DL_APPEND(pool->deferred, block);
    pool->ever_deferred++;
}

void pool_free_cancel(struct pool *pool, struct pool_ticket *ticket)
{
    if (is_void(pool, ticket))
        return;
    struct pool_span span = ticket->release;
    if (ticket->block) {
        ticket->block->state = BLOCK_LIVE;
    } else if (ticket->sub_block) {
        struct block *slab = new_whole(pool, span.address, span.size);
        if (slab)
            make_idle(pool, slab);
    } else {
        /* Whether it had been pinned went with its record. */
        struct block *block = new_live(pool, span.address, span.size, ticket->asked);
        if (block)
            block->pinned = true;
    }
}

uint64_t pool_deferred_mark(const struct pool *pool)
{
    return pool->ever_deferred;
}

void pool_reclaim(struct pool *pool, uint64_t mark)
{
    for (; pool->deferred && pool->ever_reclaimed < mark; pool->ever_reclaimed++) {
        struct block *block = pool->deferred;
        DL_DELETE(pool->deferred, block);
        pool->counts.deferred -= block_size(block);
        struct block *slab = end_sub_block(pool, block);
        if (slab)
            make_idle(pool, slab);
    }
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

struct pool_span pool_evict_excess(struct pool *pool, size_t incoming)
{
    const struct pool_counts *counts = &pool->counts;
    if (incoming > LARGEST_SIZE)
        return (struct pool_span){0};
    size_t cap = cap_for(larger(counts->peak_asked, counts->asked + incoming));
    if (counts->live + counts->idle + block_round(incoming) <= cap)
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
