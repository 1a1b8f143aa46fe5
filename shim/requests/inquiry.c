#include "shim/requests/inquiry.h"

#include "shim/base/guard.h"
#include "shim/base/loader.h"
#include "shim/card/balance.h"
#include "shim/card/gate.h"
#include "shim/report/explain.h"
#include "shim/report/report.h"
#include "shim/requests/finish.h"
#include "shim/requests/process.h"
#include "shim/requests/reporting.h"
#include "shim/room/caches.h"

#include <stdlib.h>

const char *cuheadroom_state(void)
{
    struct settings foreseen;
    settings_foresee(&foreseen);
    if (process.state == PROCESS_FORKED)
        return "forked";
    if (process.state == PROCESS_DISABLED || foreseen.disable || loader_is_second_copy())
        return "disabled";
    return foreseen.observe ? "observing" : "active";
}

void cuheadroom_record(void)
{
    report_keep_history();
}

void cuheadroom_explain(void)
{
    if (!explain_is_waiting())
        return;
    struct guard guard = guard_enter();
    this_thread.inside++;
    reporting_give_up();
    this_thread.inside--;
    guard_leave(guard);
}

/* During a capture the last figures stand. */
static void measure(struct card *card)
{
    caches_measure(card);
    card_lock(card);
    bool allowed = card->epoch.started && gate_allows(card, GATE_WAIT);
    card_unlock(card);
    if (!allowed)
        return;
    card_rebalance(card, KEEP_AS_IS);
    request_finish(card); /* a timeline that has only now begun needs the background thread */
}

char *cuheadroom_report(void)
{
    struct guard guard = guard_enter();
    this_thread.inside++;
    if (process.state == PROCESS_ACTIVE)
        for (struct card *card = cards_first(); card; card = card->next)
            measure(card);
    char *report = reporting_text();
    this_thread.inside--;
    guard_leave(guard);
    return report;
}

void cuheadroom_release(char *report)
{
    free(report);
}
