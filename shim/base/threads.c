#include "shim/base/threads.h"

#include "shim/base/clock.h"
#include "shim/base/signals.h"
#include "shim/base/size.h"

#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Nothing tells of the end of a thread that the shim has never met, so a watcher has to look. Few
 * processes pay for that: it starts only when the main thread has ended. */
enum { FIRST_LOOK_US = 1000, LATER_LOOKS_US = 500 * 1000 };

static pthread_key_t main_key; /* only the main thread has a value, and so runs the destructor */
static sigset_t main_mask;     /* as it ended */
static atomic_bool main_has_ended, has_threads, has_watcher;

/* A thread counts itself, so the count is never above the truth. The job never takes the lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned running;

static bool create(void *(*run)(void *), void *argument)
{
    /* Detached from the start. A later pthread_detach() can come after the thread has ended, and
     * glibc's can then read the thread's freed stack (its bug 19951). */
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* A thread starts with its creator's mask. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, &attributes, run, argument) == 0;
    signals_restore(&before);
    pthread_attr_destroy(&attributes);
    return started;
}

static bool job_has_ended(void)
{
    /* The link goes when the main thread has run its last destructor. */
    char byte;
    if (readlink("/proc/self/exe", &byte, 1) >= 0 || errno != ENOENT)
        return false;
    /* The directory has two links, and one for each thread. A main thread that has ended stays. */
    enum { DIRECTORY = 2, MAIN_AND_WATCHER = 2 };
    struct stat tasks;
    pthread_mutex_lock(&lock);
    bool ended = stat("/proc/self/task", &tasks) == 0 &&
                 tasks.st_nlink == DIRECTORY + MAIN_AND_WATCHER + running;
    pthread_mutex_unlock(&lock);
    return ended;
}

static void *watch(void *unused)
{
    (void)unused;
    prctl(PR_SET_NAME, "cuheadroom-exit");
    for (size_t gap = FIRST_LOOK_US; !job_has_ended(); gap = min(2 * gap, LATER_LOOKS_US))
        clock_pause(gap);
    /* This thread now stands in for the job's last, and runs its exit handlers. */
    signals_restore(&main_mask);
    exit(0);
}

static bool watch_if_needed(void)
{
    if (!main_has_ended || !has_threads || atomic_exchange(&has_watcher, true))
        return true;
    bool started = create(watch, NULL);
    has_watcher = started;
    return started;
}

static void end_main(void *unused)
{
    (void)unused;
    pthread_sigmask(SIG_BLOCK, NULL, &main_mask);
    main_has_ended = true;
    watch_if_needed();
}

/* Whichever thread forked is the child's main thread, and its only one. */
static void start_child(void)
{
    pthread_mutex_init(&lock, NULL);
    running = 0;
    main_has_ended = has_threads = has_watcher = false;
    pthread_setspecific(main_key, &main_key);
}

/* At load time, because the main thread may never make a CUDA call. */
__attribute__((constructor)) static void threads_load(void)
{
    if (pthread_key_create(&main_key, end_main) == 0) {
        pthread_setspecific(main_key, &main_key);
        pthread_atfork(NULL, NULL, start_child);
    }
}

static void count(int change)
{
    pthread_mutex_lock(&lock);
    running += change;
    pthread_mutex_unlock(&lock);
}

static void count_out(void *unused)
{
    (void)unused;
    count(-1);
}

static void *enter(void *argument)
{
    const struct routine *routine = argument;
    prctl(PR_SET_NAME, routine->name);
    count(1);
    /* A finalising Python ends a thread that wants the GIL, by pthread_exit(). */
    pthread_cleanup_push(count_out, NULL);
    routine->run(routine->argument);
    pthread_cleanup_pop(true);
    return NULL;
}

bool thread_start(struct routine *routine)
{
    has_threads = true;
    return watch_if_needed() && create(enter, routine);
}
