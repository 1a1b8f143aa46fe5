#include "shim/base/mutex.h"

#include "shim/base/clock.h"
#include "shim/base/size.h"

#include <assert.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Only a sleeper's first sleep can be missed, since every later unlock sees it. */
enum { FIRST_SLEEP_MS = 1, LATER_SLEEP_MS = 500 };

#ifdef DEBUG
_Thread_local int mutexes_held __attribute__((tls_model("initial-exec")));

void mutex_assert_none_held(void)
{
    assert(mutexes_held == 0);
}
#endif

static void futex(atomic_uint *word, int operation, unsigned value, const struct timespec *timeout)
{
    int saved_errno = errno;
    syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, timeout, NULL, 0);
    errno = saved_errno;
}

static void sleep_while(atomic_uint *word, unsigned value, uint64_t ms)
{
    mutex_assert_none_held();
    futex(word, FUTEX_WAIT, value,
          &(struct timespec){(time_t)ms / 1000, (long)ms % 1000 * 1000000});
}

bool mutex_lock_until(struct mutex *mutex, uint64_t deadline_ms)
{
    mutex->sleepers++;
    bool locked;
    for (uint64_t ms = FIRST_SLEEP_MS; !(locked = mutex_try(mutex)); ms = LATER_SLEEP_MS) {
        uint64_t left = minus(deadline_ms, clock_ms());
        if (!left)
            break;
        sleep_while(&mutex->locked, 1, min(ms, left));
    }
    mutex->sleepers--;
    return locked;
}

void mutex_wake(struct mutex *mutex)
{
    futex(&mutex->locked, FUTEX_WAKE, 1, NULL);
}

bool condition_wait(struct condition *condition, struct mutex *mutex, uint64_t deadline_ms)
{
    uint64_t left = minus(deadline_ms, clock_ms());
    if (!left)
        return false;
    unsigned seen = condition->changes;
    condition->waiters++;
    mutex_unlock(mutex);
    sleep_while(&condition->changes, seen, left);
    mutex_lock(mutex);
    condition->waiters--;
    return true;
}

void condition_wake(struct condition *condition)
{
    condition->changes++;
    futex(&condition->changes, FUTEX_WAKE, INT_MAX, NULL);
}
