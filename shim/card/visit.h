/* Calling the driver in a context that may not be the thread's. The shim never makes one.
 *
 * A visit pushes the context if it must. Until the visit is over, the gate does not finish closing
 * and no context of the card ends. */
#pragma once

#include "shim/card/gate.h"

struct visit {
    struct context *context;
    bool pushed;
};

/* The id of the thread's current context. False if it has none. */
static inline bool context_identify(unsigned long long *id)
{
    if (driver.context_id)
        return driver.context_id(NULL, id) == CUDA_SUCCESS;
    CUcontext handle = NULL;
    driver.context_current(&handle);
    *id = (uintptr_t)handle;
    return handle != NULL;
}

/* Undoes a push of the shim's own. */
static inline void context_pop(void)
{
    CUcontext popped;
    (void)DRIVER_INSISTS(driver.context_pop(&popped));
}

/* ---- With the card locked ---- */

/* False if the gate forbids the work, or the context cannot be had: it is dead, or green. */
bool visit_context(struct visit *visit, struct context *context, enum gate_work work);

/* Visits the thread's context if that is on `card`, else any that can be had. */
bool visit_card(struct visit *visit, struct card *card, enum gate_work work);

/* Starts a visit to a context that the caller will check is current before it uses it. */
static inline struct visit visit_in_place(struct context *context)
{
    context->card->gate.visits++;
    return (struct visit){context, false};
}

static inline void visit_end(const struct visit *visit)
{
    struct card *card = visit->context->card;
    if (visit->pushed)
        context_pop();
    card->gate.visits--;
    condition_broadcast(&card->changed);
}

/* ---- With no lock held ---- */

/* For a context that cannot be waited for now. The driver never says this of a wait. */
#define CANNOT_WAIT CUDA_ERROR_NOT_READY

/* Waits for the context's work. */
CUresult visit_and_wait(struct context *context, enum gate_work work);

/* Waits as a real free does: for every context that can reach the owner's memory. */
CUresult visit_and_wait_with_peers(struct context *owner);

/* Frees memory of the shim's own. `take`, called with the card locked, lets go of the next piece or
 * returns none. Says whether any went. Measure afterwards. */
bool visit_and_free(struct context *context, enum gate_work work,
                    struct pool_span (*take)(struct context *, const void *), const void *argument);

/* The same for one piece, which nothing else knows of. */
void visit_and_free_span(struct context *context, enum gate_work work, struct pool_span span);
