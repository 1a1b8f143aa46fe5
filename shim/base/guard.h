/* The shim does file I/O on the job's own threads, in the middle of their CUDA calls. Between these
 * two calls the thread cannot be cancelled, and afterwards errno is as it was. */
#pragma once

#include <errno.h>
#include <pthread.h>

struct guard {
    int saved_errno, cancel_state;
};

static inline struct guard guard_enter(void)
{
    struct guard guard = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard.cancel_state);
    return guard;
}

static inline void guard_leave(struct guard guard)
{
    pthread_setcancelstate(guard.cancel_state, NULL);
    errno = guard.saved_errno;
}
