#include "shim/requests/exit.h"

#include "shim/base/guard.h"
#include "shim/base/signals.h"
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
    mutex_abandon_all();
    struct guard guard = guard_enter();
    if (process.state == PROCESS_ACTIVE)
        workers_stop();
    /* A handler that interrupted the shim may have left its locks held and its figures half
     * changed. The last report then stands. */
    if (!this_thread.inside && !signals_use_own_stack()) {
        this_thread.inside++;
        /* Whoever keeps a card locked is waiting for this thread, so from here on it only forwards.
         */
        if (reporting_exit(status))
            this_thread.inside--;
    }
    guard_leave(guard);
}

void exit_watch(void)
{
    static atomic_bool watching;
    if (watching || atomic_exchange(&watching, true))
        return;
    sigset_t before = signals_block();
    if (on_exit(at_exit, NULL) != 0)
        watching = false;
    signals_restore(&before);
}
