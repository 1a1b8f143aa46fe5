#include "shim/requests/worker.h"

#include "shim/base/clock.h"
#include "shim/card/gate.h"
#include "shim/requests/thread.h"

/* One may be in a free that waits for a kernel that never ends, and exit must not. */
enum { STOP_MS = 1000, STOP_POLL_US = 500 };

static atomic_uint working;

static void enter(void *argument)
{
    const struct worker *worker = argument;
    this_thread.inside = 1;
    worker->run(worker->argument);
}

bool worker_start(struct worker *worker)
{
    worker->routine = (struct routine){"cuheadroom", enter, worker};
    return thread_start(&worker->routine);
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
