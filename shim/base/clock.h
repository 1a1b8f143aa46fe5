/* The one clock that the shim's ages and deadlines are measured by. */
#pragma once

#include "shim/base/guard.h"
#include "shim/base/mutex.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Milliseconds since an arbitrary moment. Never goes back. */
static inline uint64_t clock_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}

/* Sleeps for under a second, or until a signal comes. It is no cancellation point, and keeps errno.
 */
static inline void clock_pause(size_t microseconds)
{
    mutex_assert_none_held();
    struct guard guard = guard_enter();
    nanosleep(&(struct timespec){.tv_nsec = (long)microseconds * 1000}, NULL);
    guard_leave(guard);
}

/* Makes a condition variable whose deadlines are on this clock. */
static inline void clock_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

/* Waits on such a variable. False once the time has come. */
static inline bool clock_wait(pthread_cond_t *condition, pthread_mutex_t *lock,
                              uint64_t deadline_ms)
{
    mutex_assert_none_held();
    struct timespec deadline = {(time_t)(deadline_ms / 1000), (long)(deadline_ms % 1000) * 1000000};
    return pthread_cond_timedwait(condition, lock, &deadline) != ETIMEDOUT;
}
