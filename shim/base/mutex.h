/* A mutex for paths on which glibc's would be a quarter of the time. All zeroes is unlocked.
 *
 * Unlocking is a plain store, with no fence before it looks for sleepers. So once in a long while
 * it misses a thread that is just lying down, and a sleeper makes up for that by looking again by
 * itself. Nothing here changes errno or is a cancellation point. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct mutex {
    atomic_uint locked;
    atomic_uint sleepers;
};

/* No thread sleeps, or waits for another process, while it holds one. All that can do either first
 * calls mutex_assert_none_held(), which in a build with -DDEBUG ends the process if it does. */
#ifdef DEBUG
extern _Thread_local int mutexes_held __attribute__((tls_model("initial-exec")));
#define MUTEX_COUNT(change) (mutexes_held += (change))
void mutex_assert_none_held(void);
#else
#define MUTEX_COUNT(change) ((void)0)
static inline void mutex_assert_none_held(void)
{
}
#endif

/* The thread will never return to the code that locked those that it holds. */
static inline void mutex_abandon_all(void)
{
    MUTEX_COUNT(-mutexes_held);
}

/* Gives up at that time of clock_ms(). */
bool mutex_lock_until(struct mutex *mutex, uint64_t deadline_ms);
void mutex_wake(struct mutex *mutex);

static inline bool mutex_try(struct mutex *mutex)
{
    if (atomic_exchange_explicit(&mutex->locked, 1, memory_order_acquire))
        return false;
    MUTEX_COUNT(1);
    return true;
}

static inline void mutex_lock(struct mutex *mutex)
{
    if (!mutex_try(mutex))
        mutex_lock_until(mutex, UINT64_MAX);
}

static inline void mutex_unlock(struct mutex *mutex)
{
    MUTEX_COUNT(-1);
    atomic_store_explicit(&mutex->locked, 0, memory_order_release);
    atomic_signal_fence(memory_order_seq_cst);
    if (atomic_load_explicit(&mutex->sleepers, memory_order_relaxed))
        mutex_wake(mutex);
}

/* Something that threads wait for under such a mutex. All zeroes will do. */
struct condition {
    atomic_uint changes;
    unsigned waiters;
};

/* Both need the mutex. The wait may end for no reason, and is false once the time has come. */
bool condition_wait(struct condition *condition, struct mutex *mutex, uint64_t deadline_ms);
void condition_wake(struct condition *condition);

static inline void condition_broadcast(struct condition *condition)
{
    if (condition->waiters)
        condition_wake(condition);
}
