/* Telling contexts apart: meeting each at its first use, and forgetting it at its end. */
#pragma once

#include "shim/card/visit.h"

/* A green context has been made, so any new context may be one. */
extern atomic_bool contexts_may_be_green;

/* The context that was current on this thread last time. Only a guess, until it is checked. */
struct context_guess {
    struct context *context;
    unsigned long long id;
    unsigned generation;
};
extern _Thread_local struct context_guess context_guess __attribute__((tls_model("initial-exec")));

struct context *context_find_current(void);

/* The thread's current context; NULL if it has none that the shim can use. No lock may be held. */
static inline struct context *context_current(void)
{
    unsigned long long id;
    if (context_guess.context && context_identify(&id) && id == context_guess.id &&
        context_guess.context->generation == context_guess.generation)
        return context_guess.context;
    return context_find_current();
}

/* The context that a stream is in, or `current` if that cannot be told. No lock may be held. */
struct context *context_of_stream(CUstream stream, struct context *current);

/* The driver may give a context's handle and addresses to another as soon as it has ended, which
 * is before the shim hears of it. So if the answer depends on a context that may be ending, these
 * two first wait to hear. They need the card locked, as card_await() does. */
bool context_is_named(struct context *context, CUcontext handle);

static inline struct pool *context_pool_for(struct context *context, CUdeviceptr address)
{
    struct pool_span block;
    if (context->endings && pool_find(context->pool, address, &block) != POOL_OUTSIDE)
        card_await(context->card, &context->endings);
    return context->pool;
}

/* The context is gone, and with it its memory. Needs the card locked. */
void context_forget(struct context *context);
