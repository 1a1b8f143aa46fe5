#include "shim/requests/review.h"

#include "shim/base/clock.h"
#include "shim/report/explain.h"
#include "shim/requests/reporting.h"
#include "shim/requests/worker.h"

#include <stdatomic.h>
#include <unistd.h>

enum { PERIOD_US = 250000 };

/* The process in which the thread runs, which after a fork is another; or 0. */
static _Atomic pid_t running_in;

static bool claim(void)
{
    pid_t self = getpid();
    return explain_is_waiting() && atomic_exchange(&running_in, self) != self;
}

static void run(void *unused)
{
    (void)unused;
    do {
        clock_pause(PERIOD_US);
        if (!worker_begin())
            return;
        reporting_review();
        worker_end();
        running_in = 0;
    } while (claim());
}

void review_start(void)
{
    static struct worker worker = {.run = run};
    if (claim() && !worker_start(&worker))
        running_in = 0;
}
