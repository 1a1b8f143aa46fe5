/* Who is calling, and which function they would have called without the shim.
 *
 * Answers come from the loader and are then remembered, without a lock, until a library is closed.
 */
#pragma once

#include "shim/hooks/table.h"
#include "shim/rules/callers.h"

#include <stdatomic.h>
#include <stdint.h>

/* Says that a library may have left, so that no remembered address is trusted. */
void binding_forget(void);

/* An answer that holds for all the code of one loaded object. */
struct binding {
    uintptr_t start, size;
    void *real;
    enum hook_id id; /* HOOK_COUNT when only the rest was asked for */
    enum library library;
    enum caller requester, querier;
};

/* Enough for the allocation and convolution calls of a training step. */
enum { BINDINGS = 12 };

struct bindings {
    unsigned generation;
    unsigned oldest;
    struct binding known[BINDINGS];
};

extern _Thread_local struct bindings thread_bindings __attribute__((tls_model("initial-exec")));
extern atomic_uint binding_generation;
extern void *_Atomic driver_bindings[HOOK_COUNT];

const struct binding *binding_learn(enum hook_id id, const void *caller);
void *binding_learn_driver(enum hook_id id);

static inline const struct binding *binding_find(enum hook_id id, const void *caller)
{
    if (thread_bindings.generation == binding_generation)
        for (const struct binding *b = thread_bindings.known; b < &thread_bindings.known[BINDINGS];
             b++)
            if (b->id == id && (uintptr_t)caller - b->start < b->size)
                return b;
    return binding_learn(id, caller);
}

/* What the code at `caller` would have bound the hook's symbol to, or NULL. */
static inline void *binding_of_caller(enum hook_id id, const void *caller)
{
    return binding_find(id, caller)->real;
}

/* The function behind an export of the driver, of which a process has one; or NULL. */
static inline void *binding_of_driver(enum hook_id id)
{
    void *real = driver_bindings[id];
    return real ? real : binding_learn_driver(id);
}

/* Whose the code at `caller` is. The answer lasts until the thread's next question. */
static inline const struct binding *binding_owner(const void *caller)
{
    return binding_find(HOOK_COUNT, caller);
}
