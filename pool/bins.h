/*
 * Unused blocks sorted by size, with a two-level bitmap of the bins that hold any: the "segregated
 * fit" of TLSF. Every operation takes constant time. The user chooses each block's bin, by any rule
 * under which a later bin holds only larger blocks.
 */
#pragma once

#include "pool/block.h"

/* The pool never aborts its host, and utlist asserts. pool_check covers the same ground. */
#ifndef NDEBUG
#define NDEBUG
#endif
#include <utlist.h>

enum {
    BINS_PER_WORD = 64,
    BINS_COUNT = BINS_PER_WORD * BINS_PER_WORD,
    /* Each doubling of size is cut into 2^7 bins, so sizes that share one differ by under 1%. */
    BINS_STEP_BITS = 7,
};

struct bins {
    uint64_t summary;                /* which words of `filled` are not 0 */
    uint64_t filled[BINS_PER_WORD];  /* which lists are not empty */
    struct block *lists[BINS_COUNT]; /* newest first; a head's `prev` is the oldest */
};

static inline unsigned bins_lowest_bit(uint64_t word)
{
    return (unsigned)__builtin_ctzll(word);
}

static inline unsigned bins_highest_bit(uint64_t word)
{
    return BINS_PER_WORD - 1 - (unsigned)__builtin_clzll(word);
}

static inline uint64_t bins_bit(unsigned position)
{
    return UINT64_C(1) << position % BINS_PER_WORD;
}

/* A rule for choosing bins: one for each count below 256, then 128 for each doubling. */
static inline unsigned bins_scale(uint32_t count)
{
    unsigned shift = bins_highest_bit(count | 1U << BINS_STEP_BITS) - BINS_STEP_BITS;
    return (shift << BINS_STEP_BITS) + (count >> shift);
}

static inline void bins_add(struct bins *bins, struct block *block)
{
    unsigned bin = block->bin;
    bins->filled[bin / BINS_PER_WORD] |= bins_bit(bin);
    bins->summary |= bins_bit(bin / BINS_PER_WORD);
    DL_PREPEND(bins->lists[bin], block);
}

static inline void bins_remove(struct bins *bins, struct block *block)
{
    unsigned bin = block->bin;
    DL_DELETE(bins->lists[bin], block);
    if (bins->lists[bin])
        return;
    bins->filled[bin / BINS_PER_WORD] &= ~bins_bit(bin);
    if (!bins->filled[bin / BINS_PER_WORD])
        bins->summary &= ~bins_bit(bin / BINS_PER_WORD);
}

/* The newest block of the first bin after `bin` that has one, or NULL. */
static inline struct block *bins_above(const struct bins *bins, unsigned bin)
{
    unsigned word = bin / BINS_PER_WORD;
    uint64_t later = bins->filled[word] & ~(2 * bins_bit(bin) - 1);
    if (!later) {
        uint64_t words = bins->summary & ~(2 * bins_bit(word) - 1);
        if (!words)
            return NULL;
        word = bins_lowest_bit(words);
        later = bins->filled[word];
    }
    return bins->lists[word * BINS_PER_WORD + bins_lowest_bit(later)];
}

/* The newest block of the last bin before `bin` that has one, or NULL. */
static inline struct block *bins_below(const struct bins *bins, unsigned bin)
{
    unsigned word = bin / BINS_PER_WORD;
    uint64_t earlier = bins->filled[word] & (bins_bit(bin) - 1);
    if (!earlier) {
        uint64_t words = bins->summary & (bins_bit(word) - 1);
        if (!words)
            return NULL;
        word = bins_highest_bit(words);
        earlier = bins->filled[word];
    }
    return bins->lists[word * BINS_PER_WORD + bins_highest_bit(earlier)];
}

/* No size that the pool takes reaches the very last bin. */
static inline struct block *bins_largest(const struct bins *bins)
{
    return bins_below(bins, BINS_COUNT - 1);
}

/*
 * A block of at least `units`, which belong in `bin`, or NULL. Classic TLSF skips the request's own
 * bin; looking at its head too is what lets a freed block serve the same size again.
 */
static inline struct block *bins_fit(const struct bins *bins, unsigned bin, uint32_t units)
{
    struct block *block = bins->lists[bin];
    return block && block->units >= units ? block : bins_above(bins, bin);
}
