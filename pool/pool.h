/*
 * The pool: the job's allocations in one context, and the memory kept ready for its next ones.
 *
 * It holds two kinds of driver allocation. A *whole block* serves one request at a time, so the
 * job's pointer is the base of a real allocation; once freed it may be kept *idle* for another. A
 * *slab* is cut into *sub-blocks*. A pool that has been given a slab is an arena.
 *
 * The pool is passive: it takes no lock, reads no clock and calls no driver. The caller holds one
 * lock around every call, lets go of it to wait for the device or to free, and does what the
 * answers ask. Host memory running out makes a call fail cleanly; it never loses a block.
 *
 *   allocate   pool_alloc, and on a miss pool_tick and pool_evict_excess*, then either
 *                the driver for pool_block_size, pool_add_block;  or
 *                the driver for pool_slab_size, pool_add_slab, pool_alloc
 *   free       pool_free_begin, and on POOL_FREE_WAIT wait for the device, then pool_free_finish
 *   in time    pool_tick, pool_evict(POOL_EVICT_AGED)*
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* What callers of the real driver see, and so have come to rely on. */
    POOL_ALIGNMENT = 512,
    /* A size is in use, and an idle block worth keeping, for this long after it last was. */
    POOL_LINGER_MS = 1000,
    /* Ticks this far apart return an idle block within 2 s, with time to spare for a busy host. */
    POOL_TICK_MS = 250,
};

struct pool;

/* Bytes, but for the last three. The pool has live + idle + slab_free of the driver's memory. */
struct pool_counts {
    size_t live;       /* the job's blocks, as the driver charges them, until their free ends */
    size_t asked;      /* what the job asked for in those, deferred ones aside */
    size_t peak_live;  /* the most that live has been */
    size_t peak_asked; /* the most that asked has been */
    size_t idle;       /* whole blocks and empty grown slabs: what POOL_EVICT_IDLE hands out */
    size_t slabs;      /* the first slab, and grown ones that are not empty */
    size_t slab_free;  /* the part of slabs that is not live */
    size_t deferred;   /* the part of live that waits for pool_reclaim */
    size_t blocks;     /* how many blocks are live */
    uint64_t hits;     /* requests that pool_alloc met */
    uint64_t misses;   /* driver allocations added, slabs included */
};

/* A range of device memory. An address of 0 means none. */
struct pool_span {
    uint64_t address;
    size_t size;
};

/* An empty pool that keeps idle blocks, on a card of `card_size` bytes; NULL without memory. */
struct pool *pool_create(size_t card_size);

/* Frees the pool's host memory. NULL is allowed. No ticket may be used afterwards. */
void pool_destroy(struct pool *pool);

/*
 * Forgets every block and slab, as when their context is gone. Of the counts only hits and misses
 * remain. Tickets still out stay safe to use, and do nothing.
 */
void pool_forget(struct pool *pool);

/* The pool's counts. The pointer is good, and the figures current, until pool_destroy. */
const struct pool_counts *pool_counts(const struct pool *pool);

/*
 * Whether freed blocks and empty grown slabs may be kept idle. Those that already are stay until
 * they are reused or evicted.
 */
void pool_keep_idle(struct pool *pool, bool keep);

/*
 * Tells the pool the time on a monotonic clock. Call it after every miss and every
 * POOL_FREE_RELEASE, and every POOL_TICK_MS once anything has been kept idle.
 */
void pool_tick(struct pool *pool, uint64_t now_ms);

/* Allocating */

/* Serves a request from an idle block or a slab, in constant time. 0 is a miss, as is size 0. */
uint64_t pool_alloc(struct pool *pool, size_t size);

/* What the driver charges for `size` bytes. A size that no card could hold is left as it is. */
size_t pool_round(size_t size);

/* What to ask the driver for after a miss: rounded if the block may be kept later, else `size`. */
size_t pool_block_size(const struct pool *pool, size_t size);

/*
 * Records a live whole block: the driver gave `allocated` bytes for a request of `asked`. One that
 * was not rounded is never kept. On false the pool does not know the block, which is still good.
 */
bool pool_add_block(struct pool *pool, uint64_t address, size_t allocated, size_t asked);

/* The slab to grow by after a miss of `size`. Any from pool_round(size) up to this will do. */
size_t pool_slab_size(const struct pool *pool, size_t size);

/*
 * Adds a slab, whose size pool_round leaves as it is. The first that a pool is ever given stays
 * when empty; the others are *grown*. On false the slab is still the caller's.
 */
bool pool_add_slab(struct pool *pool, uint64_t address, size_t size);

/* The largest request that the slabs in use are sure to meet now. */
size_t pool_largest_fit(const struct pool *pool);

/* Freeing */

enum pool_free {
    /* Not the start of a block. The driver answers: it refuses an interior pointer by itself. */
    POOL_FREE_UNKNOWN,
    /* Freed already, or being freed. The driver must not see it, for it would oblige. */
    POOL_FREE_INVALID,
    /* The pool has let go of ticket->release: free that in the driver. */
    POOL_FREE_RELEASE,
    /* The block is being freed. End with one of pool_free_finish, _drop, _defer or _cancel. */
    POOL_FREE_WAIT,
    /* Nothing is left to do. */
    POOL_FREE_DONE,
};

/* A free in progress. It lives on the caller's stack while the lock is let go. */
struct pool_ticket {
    struct pool_span release; /* set with POOL_FREE_RELEASE */
    bool sub_block;           /* set with POOL_FREE_WAIT */
    /* The rest is the pool's. */
    struct block *block;
    uint64_t generation;
    size_t asked;
};

/*
 * Starts a free; never answers DONE. The pool lets go of an allocation *before* the driver frees
 * it, because from then on the driver may give its address to any other thread.
 */
enum pool_free pool_free_begin(struct pool *pool, uint64_t address, struct pool_ticket *ticket);

/*
 * The device has finished with the block, which may now be reused: DONE. Or RELEASE, of a whole
 * block that may no longer be kept, or of the grown slab that this free has emptied.
 */
enum pool_free pool_free_finish(struct pool *pool, struct pool_ticket *ticket);

/* The wait was not possible. A whole block goes to the driver: RELEASE. A sub-block is deferred. */
enum pool_free pool_free_drop(struct pool *pool, struct pool_ticket *ticket);

/* The job has freed this sub-block, but the device may still use it: see pool_reclaim. */
void pool_free_defer(struct pool *pool, struct pool_ticket *ticket);

/*
 * The free failed, after WAIT or after RELEASE: the job's block is live again. If the release was
 * of a slab, the slab is idle instead and the job's block stays freed.
 */
void pool_free_cancel(struct pool *pool, struct pool_ticket *ticket);

/*
 * Take a mark, wait for the device, then reclaim: the sub-blocks deferred before the mark become
 * free. Grown slabs that this empties become idle, whether or not idle blocks are kept.
 */
uint64_t pool_deferred_mark(const struct pool *pool);
void pool_reclaim(struct pool *pool, uint64_t mark);

/* Giving back. Each call lets go of one driver allocation, largest first, for the caller to free.
 */

enum pool_evict {
    POOL_EVICT_AGED,  /* idle for POOL_LINGER_MS */
    POOL_EVICT_IDLE,  /* anything idle */
    POOL_EVICT_EMPTY, /* anything idle, then the first slab if it is empty */
};

struct pool_span pool_evict(struct pool *pool, enum pool_evict which);

/* Whether POOL_EVICT_AGED would find anything. */
bool pool_has_aged(const struct pool *pool);

/*
 * Evicts while all that the pool has, with `incoming` bytes more (or 0), would pass the cap: 1.25
 * times the peak of what was asked for, or that peak and 64 MiB if that is more. Where the driver's
 * rounding of the live blocks has passed even that, the cap is 64 MiB above their rounded peak.
 */
struct pool_span pool_evict_excess(struct pool *pool, size_t incoming);

/* Looking up any pointer */

enum pool_place {
    POOL_OUTSIDE,   /* in nothing that the pool knows */
    POOL_VACANT,    /* the driver knows it, but the job does not own it: freed, or padding */
    POOL_WHOLE,     /* in a live whole block */
    POOL_SUB_BLOCK, /* in a live sub-block */
};

/*
 * Says where `address` lies. In a live block, `found` gets its base and the size asked for.
 * Constant time for a base, amortised logarithmic for any other address.
 */
enum pool_place pool_find(struct pool *pool, uint64_t address, struct pool_span *found);

/* As pool_find; a live whole block around `address` will never be kept idle. */
enum pool_place pool_pin(struct pool *pool, uint64_t address);

/* Checks every invariant, in linear time. Returns the first that is broken, or NULL. */
const char *pool_check(const struct pool *pool);
