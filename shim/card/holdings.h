/* What a process has on one card outside the pool: libraries' allocations and handles, and the
 * job's pitched memory, arrays, cuMemCreate handles and stream-ordered blocks. The card's lock
 * guards it.
 *
 * A key can be given out again as soon as the driver has freed it, before the thread that freed it
 * has the lock back. So a holding is named by a receipt, which no later one shares. */
#pragma once

#include "shim/base/library.h"
#include "shim/stacks/holders.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum holding_kind {
    HOLDING_POINTER,
    HOLDING_ARRAY,
    HOLDING_PHYSICAL, /* from cuMemCreate: counts until its last reference and mapping are gone */
    HOLDING_HANDLE,   /* a library's */
};

struct holding_key {
    uint64_t value;
    uint64_t kind;
};

struct receipt {
    struct holding_key key;
    uint64_t serial; /* 0 for none; greater for a later holding, on whichever card */
};

struct holdings {
    struct holding *table;
    struct holding *unhashed; /* a list of those for which the table had no memory */
    struct holding *spare;
    size_t bytes[LIBRARY_COUNT]; /* the job's are under LIBRARY_NONE */
    struct holders holders;      /* the same memory by who asked for it, if stacks are wanted */
};

static inline struct holding_key holding_key(enum holding_kind kind, uint64_t value)
{
    return (struct holding_key){value, kind};
}

/* Whether the next holding is sure to be recorded, however short the host is of memory by then. */
bool holdings_prepare(struct holdings *holdings);

/* Records a holding with one reference. Its bytes count in `*account` for as long as it lasts, and
 * it ends with `owner` unless that is NULL. Unless prepared for, it may go uncounted. */
void holdings_add(struct holdings *holdings, struct holding_key key, size_t bytes, size_t *account,
                  const void *owner);

/* Counts a holding that has just been added among those of `requester`, for as long as it lasts. */
void holdings_attribute(struct holdings *holdings, struct holding_key key,
                        const struct requester *requester);

struct receipt holdings_find(const struct holdings *holdings, struct holding_key key);

/* Add and drop a reference. The drop says whether it was the last. */
void holdings_retain(struct holdings *holdings, struct receipt receipt);
bool holdings_drop(struct holdings *holdings, struct receipt receipt);

/* Drops everything that ends with `owner`. */
void holdings_forget(struct holdings *holdings, const void *owner);
