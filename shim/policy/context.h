/* Telling contexts apart, and working in one that is not the thread's. The shim never makes one. */
#pragma once

#include "shim/policy/card.h"
#include "shim/policy/process.h"

struct context *context_enter_new(void);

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

/* The thread's current context, with its card locked. NULL if it has none that the shim can use. */
static inline struct context *context_enter(void)
{
    struct context *context = this_thread.context;
    unsigned long long id;
    if (context && context_identify(&id) && id == this_thread.context_id) {
        card_lock(context->card);
        if (context->alive && context->id == id)
            return context;
        card_unlock(context->card);
    }
    return context_enter_new();
}

/* The context is gone, and with it its memory. Calls the driver only to release the reserve. */
void context_forget(struct context *context);

/* A stay in a context, which is pushed if it is not the thread's current one. Until the stay is
 * over, a capture or the end of a context on that card waits. The card is locked at both ends. */
struct visit {
    struct context *context;
    bool pushed;
};

/* False if the context cannot be had: it is dead, green or being ended. */
bool visit_context(struct visit *visit, struct context *context);

/* Visits the thread's context if that is on `card`, else any that can be had. */
bool visit_card(struct visit *visit, struct card *card);

void visit_end(struct visit *visit);

/* Frees memory of the shim's own in `context`, which no count has any longer. May unlock. */
void context_release(struct context *context, struct pool_span span);
