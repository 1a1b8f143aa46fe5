#include "pool/table.h"

#include <search.h>
#include <stdlib.h>
#include <utlist.h>

enum {
    /* Records come in chunks to save malloc's header and rounding on each. */
    RECORDS_PER_CHUNK = 64,
    /* Buckets then cost at most 22 bytes a block, which is all that a record leaves of 128. */
    BLOCKS_PER_TWO_BUCKETS = 3,
    /* Up to 128 KiB, the table is kept nearly empty: a chain of two costs a mispredicted branch. */
    SPARSE_BUCKETS = 8192,
    BUCKETS_PER_BLOCK = 8,
};

struct table_chunk {
    struct table_chunk *next;
    struct block records[RECORDS_PER_CHUNK];
};

bool table_reserve(struct table *table)
{
    if (table->unused)
        return true;
    struct table_chunk *chunk = malloc(sizeof *chunk);
    if (!chunk)
        return false;
    LL_PREPEND(table->chunks, chunk);
    for (size_t i = RECORDS_PER_CHUNK; i-- > 0;)
        LL_PREPEND(table->unused, &chunk->records[i]);
    return true;
}

/*
 * uthash would wait for a chain of ten, which leaves both the speed and the size of the table to
 * luck, and would drop the new block if it could not grow. This grows by load, and may fail freely.
 */
static void grow_buckets(UT_hash_table *hash)
{
    hash->noexpand = 1;
    unsigned buckets = hash->num_buckets;
    if (hash->num_items <= (buckets < SPARSE_BUCKETS ? buckets / BUCKETS_PER_BLOCK
                                                     : buckets / 2 * BLOCKS_PER_TWO_BUCKETS))
        return;
    int failed = 0;
    HASH_EXPAND_BUCKETS(hh, hash, failed);
    (void)failed;
}

struct block *table_add(struct table *table, uint64_t address, uint32_t units)
{
    if (!table_reserve(table))
        return NULL;
    struct block *block = table->unused;
    table->unused = block->next;
    *block = (struct block){.address = address, .units = units};

    unsigned hash = table_hash(address);
    HASH_ADD_BYHASHVALUE(hh, table->blocks, address, sizeof block->address, hash, block);
    if (!block->hh.tbl) {
        LL_PREPEND(table->unused, block);
        return NULL;
    }
    grow_buckets(block->hh.tbl);
    if (!table->unordered)
        table->unordered = block;
    return block;
}

/* Ranges that overlap are equal, so an empty range finds the block around it. */
static int compare_ranges(const void *left, const void *right)
{
    const struct block *a = left;
    const struct block *b = right;
    if (a->address < b->address)
        return b->address - a->address < block_size(a) ? 0 : -1;
    return a->address - b->address < block_size(b) ? 0 : 1;
}

void table_remove(struct table *table, struct block *block)
{
    if (block->ordered)
        tdelete(block, &table->tree, compare_ranges);
    else if (block == table->unordered)
        table->unordered = block->hh.next;
    HASH_DELETE(hh, table->blocks, block);
    LL_PREPEND(table->unused, block);
}

static void leave_record(void *record)
{
    (void)record;
}

void table_clear(struct table *table)
{
    tdestroy(table->tree, leave_record);
    HASH_CLEAR(hh, table->blocks);
    struct table_chunk *chunk;
    struct table_chunk *next;
    LL_FOREACH_SAFE(table->chunks, chunk, next)
        free(chunk);
    *table = (struct table){0};
}

/* Stops early without host memory. */
static void order_new_blocks(struct table *table)
{
    for (; table->unordered; table->unordered = table->unordered->hh.next) {
        struct block **node = tsearch(table->unordered, &table->tree, compare_ranges);
        if (!node || *node != table->unordered)
            return;
        table->unordered->ordered = true;
    }
}

struct block *table_around(struct table *table, uint64_t address)
{
    struct block *block = table_at(table, address);
    if (block)
        return block;

    order_new_blocks(table);
    const struct block point = {.address = address};
    for (block = table->unordered; block; block = block->hh.next)
        if (compare_ranges(&point, block) == 0)
            return block;
    struct block **node = tfind(&point, &table->tree, compare_ranges);
    return node ? *node : NULL;
}
