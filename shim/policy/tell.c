#include "shim/policy/tell.h"

#include "shim/policy/context.h"
#include "shim/report/explain.h"
#include "shim/report/report.h"
#include "shim/share/job.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

/* exit may be called by a signal handler, on a thread that has the lock. */
static bool lock_for_reading(struct card *card)
{
    if (!process.exiting) {
        card_lock(card);
        return true;
    }
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    return pthread_mutex_timedlock(&card->lock, &deadline) == 0;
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
        timeline_sample(&card->timeline, &copies[count].snapshot);
        copies[count].timeline = card->timeline;
        count += card->measured_ms != 0;
        card_unlock(card);
    }
    qsort(copies, count, sizeof *copies, by_ordinal);
    report_write(&(struct report){copies, count, job_name(), exited, exit_status});
    free(copies);
}

void tell_report(void)
{
    write_report(false, 0);
}

void tell_report_if_changed(void)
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
        tell_report();
}

void tell_exit(int status)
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

/* The card that a call failed on, locked. With no context, it is the one most likely meant. */
static struct card *card_of_failure(void)
{
    bool named = this_thread.starved && this_thread.starved_device != DEVICE_CURRENT;
    struct context *context = named ? NULL : context_enter();
    if (context)
        return context->card;
    struct card *card = named ? card_of(this_thread.starved_device) : cards_first();
    if (!card && !named)
        card = card_of(0);
    if (card)
        card_lock(card);
    return card;
}

static void gather_from_driver(struct failure *failure, bool counted)
{
    int devices;
    failure->forked =
        process_is_child() && driver.device_count(&devices) == CUDA_ERROR_NOT_INITIALIZED;
    unsigned long long id;
    size_t free;
    size_t total;
    if (context_identify(&id))
        failure->sticky_status = (int)driver.memory_info(&free, &total);

    struct card *card = card_of_failure();
    if (!card)
        return;
    struct visit visit;
    bool visiting = visit_card(&visit, card);
    if (visiting) {
        card_measure(card);
        visit_end(&visit);
    }
    if (counted)
        card_event(card, EVENT_FAILURE, failure->call, failure->allocation_bytes);
    card_snapshot(card, &failure->card);
    card_unlock(card);
    if (!visiting)
        failure->card.total = failure->card.free = 0;
}

static struct failure gather(const struct origin *origin, int status, bool counted)
{
    struct failure failure = {
        .call = origin->call,
        .library = origin->library,
        .status = status,
        .code = origin->code,
        .allocation_failed = this_thread.starved,
        .allocation_bytes = this_thread.starved_bytes,
        .forked = process.state == PROCESS_FORKED,
        .card.ordinal = -1,
    };
    process.has_failed = true;
    process_watch_exit();
    this_thread.inside++;
    if (driver_ready()) {
        failure.driver_version = driver.version;
        if (!failure.forked)
            gather_from_driver(&failure, counted);
    }
    this_thread.inside--;
    return failure;
}

void tell_starved(const struct origin *origin, int device, size_t bytes)
{
    this_thread.starved_device = device;
    this_thread.starved = true;
    this_thread.starved_bytes = bytes;
    if (this_thread.depth)
        return;
    struct failure failure = gather(origin, CUDA_ERROR_OUT_OF_MEMORY, true);
    failure.driver_call = true;
    explain_failure(&failure);
    tell_report();
}

void tell_failure(const struct origin *origin, int status)
{
    if (this_thread.depth > 1)
        return;
    struct failure failure = gather(origin, status, true);
    explain_failure(&failure);
    tell_report();
}

/* A first convolution loads kernels that no hook sees, and the job may end before the next round.
 */
void tell_convolution_success(void)
{
    explain_convolution_succeeded();
    if (this_thread.has_convolved)
        return;
    this_thread.has_convolved = true;
    if (!report_wanted() || process.state != PROCESS_ACTIVE || process.captures)
        return;
    this_thread.inside++;
    struct context *context = context_enter();
    if (context) {
        if (card_measure(context->card) == CUDA_SUCCESS)
            card_publish(context->card);
        card_unlock(context->card);
    }
    this_thread.inside--;
}

void tell_convolution_failure(const struct origin *origin, int status)
{
    if (this_thread.depth > 1)
        return;
    struct failure failure = gather(origin, status, false);
    explain_convolution_failed(&failure);
    tell_report();
}

void tell_query_failure(const struct origin *origin, int status,
                        const struct convolution *descriptors)
{
    if (this_thread.depth > 1)
        return;
    struct failure failure = gather(origin, status, false);
    explain_query_failed(&failure, descriptors);
    if (descriptors) /* any other failure only says that one algorithm does not apply */
        tell_report();
}
