/* What a process has on one card outside the pool: libraries' allocations and handles, and the
 * job's pitched memory, arrays and cuMemCreate handles. The card's lock guards it.
 *
 * A key can be given out again as soon as the driver has freed it, before the thread that freed it
 * has the lock back. So a holding is named by a receipt, which no later one shares. */
#pragma once

#include "shim/base/library.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum holding_kind {
    HOLDING_POINTER,
    HOLDING_ARRAY,
    HOLDING_PHYSICAL, /* from cuMemCreate: counts until its last reference and mapping are gone */
    HOLDING_MAPPING,  /* of a physical holding, by address */
    HOLDING_HANDLE,   /* a library's */
};

struct holding_key {
    uint64_t value;
    uint64_t kind;
};

struct receipt {
    struct holding_key key;
    uint64_t serial; /* 0 for none */
};

struct holdings {
    struct holding *table;
    uint64_t last_serial;
    size_t bytes[LIBRARY_COUNT]; /* the job's are under LIBRARY_NONE */
};

static inline struct holding_key holding_key(enum holding_kind kind, uint64_t value)
{
    return (struct holding_key){value, kind};
}

/* Records a holding with one reference. It ends with `owner`, unless that is NULL. Without host
 * memory it goes uncounted. */
void holdings_add(struct holdings *holdings, struct holding_key key, size_t bytes,
                  enum library library, const void *owner);

struct receipt holdings_find(const struct holdings *holdings, struct holding_key key);

/* Add and drop a reference. The drop returns how many of the job's bytes it freed. */
void holdings_retain(struct holdings *holdings, struct receipt receipt);
size_t holdings_drop(struct holdings *holdings, struct receipt receipt);

/* A mapping is a reference to `physical`. Unmapping returns the job's bytes that it freed. */
void holdings_map(struct holdings *holdings, struct receipt physical, uint64_t address,
                  size_t size);
size_t holdings_unmap(struct holdings *holdings, uint64_t address, size_t size);

/* Drops everything that ends with `owner`. */
void holdings_forget(struct holdings *holdings, const void *owner);
