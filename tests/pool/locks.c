/*
 * Prints the mutexes that warm work takes, as lines of "WORK MUTEX CALLER'S_FILE". The work is
 * pairs of malloc and free on card 0 and on card 1, each on its own thread, and kernel launches.
 */
#include "tests/jobs/common/card.h"
#include "tests/jobs/common/memory.h"
#include "tests/jobs/common/work.h"

#include <dlfcn.h>
#include <stdio.h>

static _Thread_local const char *watched;

__attribute__((visibility("default"))) int pthread_mutex_lock(pthread_mutex_t *mutex)
{
    static int (*_Atomic next)(pthread_mutex_t *);
    if (!next)
        next = (int (*)(pthread_mutex_t *))dlsym(RTLD_NEXT, "pthread_mutex_lock");
    Dl_info caller;
    if (watched && dladdr(__builtin_return_address(0), &caller))
        printf("%s %p %s\n", watched, (void *)mutex, caller.dli_fname);
    return next(mutex);
}

static void *make_pairs(void *name)
{
    card_use(*(const char *)name - '0');
    memory_churn(MIB);
    watched = name;
    RUNTIME(cudaFree, memory_get(MIB));
    watched = NULL;
    return NULL;
}

static void launch_kernels(void)
{
    card_use(0);
    struct work work = work_prepare();
    void *counter = memory_get(KIB);
    work_increment(&work, NULL, counter);
    watched = "launch";
    work_increment(&work, NULL, counter);
    watched = NULL;
}

int main(void)
{
    job_join(job_thread(make_pairs, "0"));
    job_join(job_thread(make_pairs, "1"));
    launch_kernels();
    return 0;
}
