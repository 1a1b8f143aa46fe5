#include "shim/requests/worker.h"

#include "shim/base/clock.h"
#include "shim/card/gate.h"
#include "shim/requests/thread.h"

#include <signal.h>
#include <sys/prctl.h>

/* One may be in a free that waits for a kernel that never ends, and exit must not. */
enum { STOP_MS = 1000, STOP_POLL_US = 500 };

static atomic_uint working;

static void *enter(void *argument)
{
    const struct worker *worker = argument;
    this_thread.inside = 1;
    prctl(PR_SET_NAME, "cuheadroom");
    worker->run(worker->argument);
    return NULL;
}

bool worker_start(struct worker *worker)
{
    /* A thread starts with its creator's mask, and the job's signals are not for this one. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, enter, worker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

bool worker_begin(void)
{
    working++;
    if (!gate_is_closed_for(CLOSED_EXIT))
        return true;
    working--;
    return false;
}

void worker_end(void)
{
    working--;
}

void workers_stop(void)
{
    for (uint64_t deadline = clock_ms() + STOP_MS; working && clock_ms() < deadline;)
        clock_pause(STOP_POLL_US);
}
