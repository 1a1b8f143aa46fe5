#include "shim/requests/process.h"

#include "shim/base/descriptor.h"
#include "shim/base/fork.h"
#include "shim/base/loader.h"
#include "shim/base/signals.h"
#include "shim/card/card.h"
#include "shim/report/report.h"
#include "shim/requests/admission.h"
#include "shim/share/job.h"

struct process process;
_Thread_local struct thread this_thread __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void process_load(void)
{
    report_load();
}

/* The child has no use of its parent's contexts, and a card's lock may be held by a thread that
 * it does not have. So it never touches a card again. */
static void start_child(void)
{
    descriptors_forget();
    process.has_failed = false;
    if (!(cards_first() || process.has_initialised) || process.state != PROCESS_ACTIVE)
        return;
    process.entry = process.state = PROCESS_FORKED;
    for (struct card *card = cards_first(); card; card = card->next) {
        share_forget(&card->share);
        bell_forget(&card->bell);
        board_forget(&card->board);
    }
    admission_forget();
}

static void start_once(void)
{
    /* Two copies would each keep a reserve. */
    bool active = !loader_is_second_copy() && !settings()->disable && fork_watch(start_child);
    if (active) {
        /* While the environment is the one that the settings came from. */
        job_name();
        admission_start();
    }
    process.entry = process.state = active ? PROCESS_ACTIVE : PROCESS_DISABLED;
}

enum process_state process_enter(bool launch)
{
    static struct once once = ONCE_INIT;
    once_run(&once, start_once);
    if (launch)
        process.entry = process.state;
    return process.state;
}
