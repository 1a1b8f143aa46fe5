#include "shim/base/fork.h"

#include "shim/base/signals.h"

#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t deferred = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local unsigned depth __attribute__((tls_model("initial-exec")));
static sigset_t holders_mask; /* guarded by the lock */
static pid_t loaded_by;

__attribute__((constructor)) static void note_pid(void)
{
    loaded_by = getpid();
}

static void lock(void)
{
    if (depth++ == 0)
        pthread_mutex_lock(&deferred);
}

static void unlock(void)
{
    if (--depth == 0)
        pthread_mutex_unlock(&deferred);
}

void fork_defer(void)
{
    if (depth) {
        depth++;
        return;
    }
    sigset_t previous = signals_block(); /* a handler could fork or exit on this very thread */
    lock();
    holders_mask = previous;
}

void fork_allow(void)
{
    if (depth > 1) {
        depth--;
        return;
    }
    sigset_t previous = holders_mask;
    unlock();
    signals_restore(&previous);
}

bool fork_watch(void (*in_child)(void))
{
    return pthread_atfork(lock, unlock, unlock) == 0 && pthread_atfork(NULL, NULL, in_child) == 0;
}

bool fork_is_child(void)
{
    return getpid() != loaded_by;
}
