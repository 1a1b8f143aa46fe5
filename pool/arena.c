#include "pool/arena.h"

static bool is_free(const struct block *block)
{
    return block && block->state == BLOCK_FREE;
}

static void make_free(struct arena *arena, struct block *block)
{
    block->state = BLOCK_FREE;
    block->bin = (uint16_t)arena_bin(block->units);
    bins_add(&arena->free[block->kind], block);
}

void arena_add_slab(struct arena *arena, struct block *block, enum block_kind kind)
{
    block->kind = kind;
    block->below = block->above = NULL;
    make_free(arena, block);
    if (kind == BLOCK_IN_FIRST_SLAB)
        arena->first = block;
}

/* Cuts `block` down to `units`, and frees the rest. */
static void split(struct arena *arena, struct table *table, struct block *block, uint32_t units)
{
    uint64_t cut = block->address + (size_t)units * POOL_ALIGNMENT;
    struct block *rest = table_add(table, cut, block->units - units);
    rest->kind = block->kind;
    rest->below = block;
    rest->above = block->above;
    if (rest->above)
        rest->above->below = rest;
    block->above = rest;
    block->units = units;
    make_free(arena, rest);
}

struct block *arena_alloc(struct arena *arena, struct table *table, uint32_t units)
{
    unsigned bin = arena_bin(units);
    struct block *block = bins_fit(&arena->free[BLOCK_IN_FIRST_SLAB], bin, units);
    if (!block)
        block = bins_fit(&arena->free[BLOCK_IN_GROWN_SLAB], bin, units);
    if (!block)
        return NULL;
    bins_remove(&arena->free[block->kind], block);
    if (block->units > units)
        split(arena, table, block, units);
    return block;
}

/* The lower record survives, so a slab's first record lasts as long as the slab. */
static void absorb_above(struct table *table, struct block *block)
{
    struct block *above = block->above;
    uint32_t units = block->units + above->units;
    block->above = above->above;
    if (block->above)
        block->above->below = block;
    table_remove(table, above);
    block->units = units;
}

struct block *arena_free(struct arena *arena, struct table *table, struct block *block)
{
    struct bins *bins = &arena->free[block->kind];
    if (is_free(block->above)) {
        bins_remove(bins, block->above);
        absorb_above(table, block);
    }
    if (is_free(block->below)) {
        block = block->below;
        bins_remove(bins, block);
        absorb_above(table, block);
    }
    if (block->kind == BLOCK_IN_GROWN_SLAB && !block->below && !block->above)
        return block;
    make_free(arena, block);
    return NULL;
}

struct block *arena_take_first(struct arena *arena)
{
    struct block *block = arena->first;
    if (!is_free(block) || block->above)
        return NULL;
    bins_remove(&arena->free[BLOCK_IN_FIRST_SLAB], block);
    arena->first = NULL;
    return block;
}

uint32_t arena_largest_fit(const struct arena *arena)
{
    uint32_t units = 0;
    for (unsigned kind = 0; kind < BLOCK_WHOLE; kind++) {
        const struct block *block = bins_largest(&arena->free[kind]);
        if (block && block->units > units)
            units = block->units;
    }
    return units;
}
