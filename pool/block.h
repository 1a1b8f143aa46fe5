/* The record of one range of device memory. Private to the pool. */
#pragma once

#include "pool/pool.h"

/* Left to itself, uthash ends the process when the host has no memory. */
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#define MIB ((size_t)1 << 20)

/* The driver packs allocations up to this size at POOL_ALIGNMENT, and gives others whole pages. */
#define SMALL_SIZE MIB
#define DEVICE_PAGE (2 * MIB)

/* More than any card has, and few enough units that the sum of two sizes needs no care. */
#define LARGEST_SIZE (((size_t)1 << 40) - DEVICE_PAGE)

enum block_state {
    BLOCK_LIVE,     /* the job's */
    BLOCK_FREEING,  /* a ticket's */
    BLOCK_DEFERRED, /* on the pool's deferred list */
    BLOCK_IDLE,     /* a whole block in the cache's bins */
    BLOCK_FREE,     /* a sub-block in the arena's bins */
};

/* The slab kinds come first, since they index the arena's bins in the order they are tried. */
enum block_kind { BLOCK_IN_FIRST_SLAB, BLOCK_IN_GROWN_SLAB, BLOCK_WHOLE };

struct block {
    UT_hash_handle hh;
    uint64_t address;
    uint32_t units; /* the size as charged, in POOL_ALIGNMENT */
    uint16_t bin;   /* a whole block's always; a sub-block's while it is free */
    uint8_t state;
    uint8_t kind : 2;
    bool pinned : 1;  /* never to be kept idle */
    bool ordered : 1; /* in the table's tree */
    union {
        size_t asked; /* while live or freeing */
        struct {      /* otherwise: the list that the state names */
            struct block *prev, *next;
        };
    };
    union {
        uint64_t idle_until; /* whole: when it will have aged */
        struct {             /* sub-block: its neighbours, NULL at the ends of the slab */
            struct block *below, *above;
        };
    };
};

_Static_assert(sizeof(struct block) <= 104, "with its share of the buckets, under 128 bytes");

static inline size_t block_size(const struct block *block)
{
    return (size_t)block->units * POOL_ALIGNMENT;
}

/* `size` is at most LARGEST_SIZE. */
static inline uint32_t block_units(size_t size)
{
    return (uint32_t)((size + POOL_ALIGNMENT - 1) / POOL_ALIGNMENT);
}

/* What the driver charges for `size`, which is at most LARGEST_SIZE. */
static inline size_t block_round(size_t size)
{
    size_t mask = (size <= SMALL_SIZE ? POOL_ALIGNMENT : DEVICE_PAGE) - 1;
    return (size + mask) & ~mask;
}
