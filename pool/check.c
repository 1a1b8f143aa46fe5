/* The pool's invariants, each stated once. Tests check them after every step. */
#include "pool/state.h"

#define REQUIRE(condition, invariant) \
    do {                              \
        if (!(condition))             \
            return invariant;         \
    } while (0)

#define REQUIRE_ALL(call)            \
    do {                             \
        const char *broken = (call); \
        REQUIRE(!broken, broken);    \
    } while (0)

/* The counts as the blocks themselves give them. */
struct tally {
    struct pool_counts counts;
    size_t slack;
    size_t listed; /* blocks whose state puts them on a list, less those found on one */
};

static const char *check_whole(const struct block *block, struct tally *tally)
{
    size_t size = block_size(block);
    REQUIRE(size == block_round(size), "a whole block has a size that the driver charges");
    REQUIRE(block->bin == cache_bin(size), "a whole block knows its bin");
    if (block->state == BLOCK_IDLE) {
        REQUIRE(!block->pinned, "a pinned block is never idle");
        tally->counts.idle += size;
        return NULL;
    }
    REQUIRE(block->state == BLOCK_LIVE || block->state == BLOCK_FREEING,
            "a whole block is live, freeing or idle");
    tally->slack += size - block_round(block->asked);
    return NULL;
}

static const char *check_sub_block(const struct pool *pool, const struct block *block,
                                   struct tally *tally)
{
    const struct block *above = block->above;
    REQUIRE(pool->is_arena, "only an arena has sub-blocks");
    REQUIRE(block->state != BLOCK_IDLE, "a sub-block is never idle");
    REQUIRE(block->address % POOL_ALIGNMENT == 0, "a sub-block is aligned");
    REQUIRE(!block->below || block->below->above == block, "neighbours know each other");
    REQUIRE(!above || above->below == block, "neighbours know each other");
    REQUIRE(!above || above->kind == block->kind, "neighbours are in the same slab");
    REQUIRE(!above || above->address == block->address + block_size(block),
            "sub-blocks cover their slab");
    REQUIRE((block == pool->arena.first) == (block->kind == BLOCK_IN_FIRST_SLAB && !block->below),
            "the arena knows its first slab");
    tally->counts.slabs += block_size(block);
    if (block->state != BLOCK_FREE)
        return NULL;
    REQUIRE(!above || above->state != BLOCK_FREE, "free neighbours are merged");
    REQUIRE(above || block->below || block == pool->arena.first, "an empty grown slab is idle");
    REQUIRE(block->bin == arena_bin(block->units), "a free sub-block knows its bin");
    tally->counts.slab_free += block_size(block);
    return NULL;
}

static void tally_block(const struct block *block, struct tally *tally)
{
    if (block->state == BLOCK_LIVE || block->state == BLOCK_FREEING)
        tally->counts.asked += block->asked;
    else
        tally->listed++;
    if (block->state == BLOCK_IDLE || block->state == BLOCK_FREE)
        return;
    tally->counts.blocks++;
    tally->counts.live += block_size(block);
}

static const char *check_table(const struct pool *pool, struct tally *tally)
{
    bool ordered = true;
    for (const struct block *block = pool->table.blocks; block; block = block->hh.next) {
        ordered = ordered && block != pool->table.unordered;
        REQUIRE(block->ordered == ordered, "the tree holds the oldest blocks");
        REQUIRE(table_at(&pool->table, block->address) == block, "an address names one block");
        REQUIRE(block->units > 0, "no block is empty");
        REQUIRE(block->state != BLOCK_LIVE || block->asked <= block_size(block),
                "a block holds what was asked for");
        REQUIRE_ALL(block->kind == BLOCK_WHOLE ? check_whole(block, tally)
                                               : check_sub_block(pool, block, tally));
        tally_block(block, tally);
    }
    return NULL;
}

static const char *check_list(const struct block *head, enum block_state state, struct tally *tally)
{
    for (const struct block *block = head; block; block = block->next) {
        REQUIRE(block->state == state, "a list holds blocks of one state");
        REQUIRE((block->next ? block->next : head)->prev == block, "a list is linked both ways");
        REQUIRE(tally->listed-- > 0, "a listed block is in the table");
        if (state == BLOCK_DEFERRED)
            tally->counts.deferred += block_size(block);
    }
    return NULL;
}

/* A block in a bin that the bitmap hides is caught as one that is on no list. */
static const char *check_bins(const struct bins *bins, enum block_kind kind, struct tally *tally)
{
    for (unsigned word = 0; word < BINS_PER_WORD; word++) {
        REQUIRE(!bins->filled[word] == !(bins->summary & bins_bit(word)), "the summary is true");
        for (uint64_t bits = bins->filled[word]; bits; bits &= bits - 1) {
            unsigned bin = word * BINS_PER_WORD + bins_lowest_bit(bits);
            const struct block *head = bins->lists[bin];
            REQUIRE(head, "a bin that is marked has a block");
            REQUIRE_ALL(check_list(head, kind == BLOCK_WHOLE ? BLOCK_IDLE : BLOCK_FREE, tally));
            for (const struct block *block = head; block; block = block->next)
                REQUIRE(block->bin == bin && block->kind == kind, "a block is in its own bin");
        }
    }
    return NULL;
}

static const char *check_counts(const struct pool *pool, const struct tally *tally)
{
    const struct pool_counts *counts = &pool->counts;
    REQUIRE(counts->live == tally->counts.live, "live is exact");
    REQUIRE(counts->asked == tally->counts.asked, "asked is exact");
    REQUIRE(counts->idle == tally->counts.idle, "idle is exact");
    REQUIRE(counts->slabs == tally->counts.slabs, "slabs is exact");
    REQUIRE(counts->slab_free == tally->counts.slab_free, "slab_free is exact");
    REQUIRE(counts->deferred == tally->counts.deferred, "deferred is exact");
    REQUIRE(counts->blocks == tally->counts.blocks, "blocks is exact");
    REQUIRE(pool->slack == tally->slack, "slack is exact");
    REQUIRE(counts->live <= counts->peak_live && counts->asked <= counts->peak_asked,
            "nothing is above its peak");
    return NULL;
}

const char *pool_check(const struct pool *pool)
{
    struct tally tally = {0};
    REQUIRE_ALL(check_table(pool, &tally));
    REQUIRE_ALL(check_bins(&pool->cache.idle, BLOCK_WHOLE, &tally));
    for (enum block_kind kind = 0; kind < BLOCK_WHOLE; kind++)
        REQUIRE_ALL(check_bins(&pool->arena.free[kind], kind, &tally));
    REQUIRE_ALL(check_list(pool->deferred, BLOCK_DEFERRED, &tally));
    REQUIRE(tally.listed == 0, "a block that the job does not own is on a list");
    return check_counts(pool, &tally);
}
