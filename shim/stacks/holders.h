/* How much of one card each stack holds: now, and when the job last held most. All zeroes is an
 * empty table. It has no lock: the card's guards it. It has at most a few entries for each stack.
 */
#pragma once

#include "shim/base/library.h"
#include "shim/rules/callers.h"
#include "shim/stacks/stack.h"

/* More than a flame graph can show. */
enum { HOLDERS_LISTED = 500 };

/* Who asked for a block. */
struct requester {
    const struct stack *stack; /* NULL when stacks are not wanted */
    enum library library;      /* LIBRARY_NONE for the job */
    enum caller caller;        /* the job's allocator */
};

struct amount {
    uint64_t bytes, blocks;
};

struct holders {
    struct holder *table;
    uint64_t job_bytes, job_peak;
    uint64_t peaks; /* how many changes have left the job at its peak */
};

/* Counts a block, in constant time. Returns what to give it back with, or NULL without memory. */
struct holder *holders_add(struct holders *holders, const struct requester *requester,
                           size_t bytes);
void holders_remove(struct holders *holders, struct holder *holder, size_t bytes);

/* A copy, for the report. At 26 KiB, it does not belong on a stack. */
struct holder_list {
    size_t count;
    struct listed_holder {
        struct requester requester;
        struct amount now, at_peak;
    } holders[HOLDERS_LISTED + LIBRARY_COUNT * CALLER_COUNT];
};

/* Lists those that hold something now or did at the peak, the largest first. The ones past
 * HOLDERS_LISTED, and those with no frames, are added up by library and allocator and come last.
 * Allocates nothing, since it runs at exit. */
void holders_list(const struct holders *holders, struct holder_list *list);
