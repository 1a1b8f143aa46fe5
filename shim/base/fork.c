#include "shim/base/fork.h"

#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t deferred = PTHREAD_MUTEX_INITIALIZER;
static pid_t loaded_by;

__attribute__((constructor)) static void note_pid(void)
{
    loaded_by = getpid();
}

void fork_defer(void)
{
    pthread_mutex_lock(&deferred);
}

void fork_allow(void)
{
    pthread_mutex_unlock(&deferred);
}

bool fork_watch(void (*in_child)(void))
{
    return pthread_atfork(fork_defer, fork_allow, fork_allow) == 0 &&
           pthread_atfork(NULL, NULL, in_child) == 0;
}

bool fork_is_child(void)
{
    return getpid() != loaded_by;
}
