#include "shim/requests/reporting.h"

#include "shim/base/clock.h"
#include "shim/card/gate.h"
#include "shim/card/history.h"
#include "shim/report/explain.h"
#include "shim/report/report.h"
#include "shim/requests/process.h"
#include "shim/share/job.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* exit may be called by a signal handler, on a thread that has the lock. */
static bool lock_for_reading(struct card *card)
{
    if (!gate_is_closed_for(CLOSED_EXIT)) {
        card_lock(card);
        return true;
    }
    return mutex_lock_until(&card->lock, clock_ms() + 1000);
}

static size_t count_cards(struct card *first)
{
    size_t count = 0;
    for (; first; first = first->next)
        count++;
    return count;
}

static struct card *own_cards(void)
{
    return process.state == PROCESS_ACTIVE ? cards_first() : NULL;
}

static int by_ordinal(const void *one, const void *other)
{
    return ((const struct report_card *)one)->snapshot.ordinal -
           ((const struct report_card *)other)->snapshot.ordinal;
}

static void write_report(bool exited, int exit_status)
{
    if (!report_wanted())
        return;
    struct card *first = own_cards();
    struct report_card *copies = calloc(count_cards(first) + 1, sizeof *copies);
    if (!copies)
        return;
    size_t count = 0;
    for (struct card *card = first; card; card = card->next) {
        if (!lock_for_reading(card))
            continue;
        card_snapshot(card, &copies[count].snapshot);
        timeline_sample(&card->history.timeline, &copies[count].snapshot);
        copies[count].timeline = card->history.timeline;
        holders_list(&card->holdings.holders, &copies[count].holders);
        count += card->accounts.ms != 0;
        card_unlock(card);
    }
    qsort(copies, count, sizeof *copies, by_ordinal);
    report_write(&(struct report){copies, count, job_name(), exited, exit_status});
    free(copies);
}

void reporting_write(void)
{
    write_report(false, 0);
}

void reporting_write_if_changed(void)
{
    static struct snapshot reported[CARDS_MAX];
    if (!report_wanted())
        return;
    bool changed = false;
    for (struct card *card = cards_first(); card; card = card->next) {
        struct snapshot now;
        const struct snapshot *then = &reported[card->device];
        card_lock(card);
        card_snapshot(card, &now);
        card_unlock(card);
        changed |= now.free != then->free || now.live != then->live || now.idle != then->idle ||
                   now.held != then->held || now.owed != then->owed ||
                   memcmp(now.counters, then->counters, sizeof now.counters) != 0;
        reported[card->device] = now;
    }
    if (changed)
        reporting_write();
}

void reporting_exit(int status)
{
    struct card *first = own_cards();
    struct snapshot *snapshots = calloc(count_cards(first) + 1, sizeof *snapshots);
    size_t count = 0;
    for (struct card *card = first; card && snapshots; card = card->next) {
        if (lock_for_reading(card)) {
            card_snapshot(card, &snapshots[count++]);
            card_unlock(card);
        }
    }
    /* A data loader's worker has nothing to tell, unless it tried to use CUDA. */
    if (process.state == PROCESS_ACTIVE || process.has_failed) {
        explain_exit(status, snapshots, count);
        write_report(true, status);
    }
    free(snapshots);
}
