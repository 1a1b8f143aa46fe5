/*
 * Cuts slabs into sub-blocks, by TLSF with all metadata on the host.
 *
 * A slab has no record of its own: it is a chain of sub-blocks that cover it, no two free ones side
 * by side. The first slab is always tried first, so that grown ones drain. A grown slab that does
 * leaves the arena as a whole block, to be kept or let go like any other.
 */
#pragma once

#include "pool/bins.h"
#include "pool/table.h"

/* All zeros is an arena with no slab. */
struct arena {
    struct bins free[BLOCK_WHOLE]; /* by kind of slab */
    struct block *first;           /* the lowest sub-block of the first slab, or NULL */
};

static inline unsigned arena_bin(uint32_t units)
{
    return bins_scale(units);
}

/* Makes a slab of a block that is on no list. */
void arena_add_slab(struct arena *arena, struct block *block, enum block_kind kind);

/* A sub-block of exactly `units`, on no list, or NULL. Call table_reserve first. */
struct block *arena_alloc(struct arena *arena, struct table *table, uint32_t units);

/* Frees a sub-block. If that empties a grown slab, returns its one block, now on no list. */
struct block *arena_free(struct arena *arena, struct table *table, struct block *block);

/* If the first slab is empty, returns its one block, now on no list. */
struct block *arena_take_first(struct arena *arena);

/* The most units that arena_alloc is sure to find. */
uint32_t arena_largest_fit(const struct arena *arena);
