/* What becomes of a freed block: idle, merged, deferred, or the driver's again. */
#include "pool/state.h"

/* Of a whole block; `uncounted` is its size if it is no longer counted as live, else 0. */
static inline bool may_keep(const struct pool *pool, const struct block *block, size_t uncounted)
{
    return pool->keeps_idle && !block->pinned && cache_churns(&pool->cache, block->bin) &&
           pool->counts.live + pool->counts.idle + uncounted <= pool->cap;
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
    if (!ticket->sub_block && !may_keep(pool, block, 0))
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
    if (!may_keep(pool, slab, block_size(slab)))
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
    if (!may_keep(pool, block, 0))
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
