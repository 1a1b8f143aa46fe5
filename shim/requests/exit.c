#include "shim/requests/exit.h"

#include "shim/card/gate.h"
#include "shim/requests/process.h"
#include "shim/requests/reporting.h"
#include "shim/requests/worker.h"

#include <stdlib.h>

/* Hooks go on working afterwards, for destructors and for threads that are still running. */
static void at_exit(int status, void *unused)
{
    (void)unused;
    /* Without draining: the job's kernels may never end, and the process is about to. */
    gate_reasons |= CLOSED_EXIT;
    if (process.state == PROCESS_ACTIVE)
        workers_stop();
    reporting_exit(status);
}

void exit_watch(void)
{
    static atomic_bool watching;
    if (!watching && !atomic_exchange(&watching, true) && on_exit(at_exit, NULL) != 0)
        watching = false;
}
