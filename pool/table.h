/*
 * Owns the record of every block, in whatever state, and finds it by address.
 *
 * A base is found by hashing. Interior pointers need an ordered tree, which most jobs never do, so
 * blocks enter the tree only when such a pointer is looked up.
 */
#pragma once

#include "pool/block.h"

/* All zeros is an empty table. */
struct table {
    struct block *blocks;    /* the hash, which also lists them oldest first */
    struct block *unordered; /* this one and all newer are not in the tree */
    void *tree;              /* of tsearch */
    struct block *unused;    /* records to use again, linked by `next` */
    struct table_chunk *chunks;
};

/* A new record, zero but for its range; NULL without host memory. No block starts at `address`. */
struct block *table_add(struct table *table, uint64_t address, uint32_t units);

/* On true, the next table_add to a table that is not empty cannot fail. */
bool table_reserve(struct table *table);

/* Call it before a neighbour grows over the block: ranges in the tree must not overlap. */
void table_remove(struct table *table, struct block *block);

/* Frees every record, leaving the table empty. */
void table_clear(struct table *table);

/* The block that contains `address`, or NULL. */
struct block *table_around(struct table *table, uint64_t address);

/* Device pointers share their low bits and come in strides; one multiplication keeps the strides.
 */
static inline unsigned table_hash(uint64_t address)
{
    const uint64_t golden_ratio = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = address * golden_ratio;
    return (unsigned)((mixed ^ mixed >> 32) * golden_ratio >> 32);
}

/* The block that starts at `address`, or NULL. */
static inline struct block *table_at(const struct table *table, uint64_t address)
{
    struct block *block;
    unsigned hash = table_hash(address);
    HASH_FIND_BYHASHVALUE(hh, table->blocks, &address, sizeof address, hash, block);
    return block;
}
