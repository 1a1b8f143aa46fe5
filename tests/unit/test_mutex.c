#include "shim/base/clock.h"
#include "shim/base/mutex.h"
#include "tests/unit/unit.h"

#include <sched.h>

enum { THREADS = 8, TURNS = 20000, NEVER_MS = 600000 };

static struct mutex mutex;
static struct condition changed;
static unsigned count;

static void in_threads(void *(*run)(void *))
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, run, (void *)i), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void *add(void *unused)
{
    for (int i = 0; i < TURNS; i++) {
        mutex_lock(&mutex);
        unsigned seen = count;
        if (i % 1000 == 0)
            sched_yield();
        count = seen + 1;
        mutex_unlock(&mutex);
    }
    return unused;
}

TEST(one_thread_has_it_at_a_time)
{
    in_threads(add);
    ck_assert_uint_eq(count, (uintmax_t)THREADS * TURNS);
}

static void *take_turns(void *index)
{
    mutex_lock(&mutex);
    for (int round = 0; round < 20; round++) {
        while (count % THREADS != (uintptr_t)index)
            condition_wait(&changed, &mutex, clock_ms() + NEVER_MS);
        count++;
        condition_broadcast(&changed);
    }
    mutex_unlock(&mutex);
    return NULL;
}

TEST(a_broadcast_wakes_every_waiter)
{
    in_threads(take_turns);
    ck_assert_uint_eq(count, (uintmax_t)THREADS * 20);
}

static void *lock_in_vain(void *unused)
{
    errno = EDOM;
    uint64_t deadline = clock_ms() + 20;
    ck_assert(!mutex_lock_until(&mutex, deadline));
    ck_assert_int_eq(errno, EDOM);
    ck_assert_uint_ge(clock_ms(), deadline);
    return unused;
}

TEST(waits_end_at_their_deadline_and_keep_errno)
{
    mutex_lock(&mutex);
    in_threads(lock_in_vain);
    errno = EDOM;
    uint64_t deadline = clock_ms() + 20;
    while (condition_wait(&changed, &mutex, deadline))
        continue;
    ck_assert_int_eq(errno, EDOM);
    ck_assert_uint_ge(clock_ms(), deadline);
    ck_assert(!mutex_try(&mutex));
}
