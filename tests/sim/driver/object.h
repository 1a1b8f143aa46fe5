/*
 * What streams, events, modules and the like have in common. All of this needs the lock.
 *
 * A destroyed object lingers for a while with no type, so that using its handle is an error with a
 * status rather than a crash.
 */
#pragma once

#include "tests/sim/driver/entry.h"

enum object_type {
    /* Unlikely values, so that a pointer to something else is not taken for a handle. */
    OBJECT_STREAM = 0x51b0e100,
    OBJECT_EVENT,
    OBJECT_MODULE,
    OBJECT_FUNCTION,
    OBJECT_LIBRARY,
    OBJECT_KERNEL,
    OBJECT_LINKER,
    OBJECT_ARRAY,
    OBJECT_MIPMAP,
    OBJECT_GRAPH,
    OBJECT_GRAPH_EXEC,
    OBJECT_POOL,
};

struct object {
    enum object_type type;
    CUcontext context;         /* it ends with this one; NULL if it belongs to none */
    size_t cost;               /* taken from the context's device, and given back at the end */
    void (*end)(void *object); /* optional */
    struct object *prev, *next;
};

/* `size` is that of a struct that starts with struct object. NULL if the card lacks `cost`. */
void *object_new(enum object_type type, size_t size, CUcontext context, size_t cost);
CUresult object_check(const void *handle, enum object_type type);
void object_destroy(void *handle);

/* Checks, then destroys. */
CUresult object_release(void *handle, enum object_type type);
