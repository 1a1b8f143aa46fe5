/* Living with the job's signal handlers, which may call exit() and so never return. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>

/* No handler runs on this thread between these. They are for short, rare work under a lock that
 * exit needs too, such as the loader's. */
sigset_t signals_block(void);
void signals_restore(const sigset_t *before);

/* Whether a handler may have interrupted this thread, perhaps inside malloc or the loader. It errs
 * towards true, and misses only a handler that has unblocked its own signal. */
bool signals_may_have_interrupted(void);

/* Whether the thread is on a handler's own stack, which may be only a few KiB. */
bool signals_use_own_stack(void);

/* pthread_once, which no handler interrupts: one that came back to it would wait for itself. */
struct once {
    pthread_once_t control;
    atomic_bool done;
};
#define ONCE_INIT                \
    {                            \
        PTHREAD_ONCE_INIT, false \
    }
void once_run(struct once *once, void (*run)(void));
