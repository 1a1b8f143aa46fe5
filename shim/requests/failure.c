#include "shim/requests/failure.h"

#include "shim/base/fork.h"
#include "shim/card/accounts.h"
#include "shim/card/context.h"
#include "shim/card/history.h"
#include "shim/report/explain.h"
#include "shim/requests/exit.h"
#include "shim/requests/process.h"
#include "shim/requests/reporting.h"

/* The card that a call failed on. With no context, it is the one most likely meant. */
static struct card *card_of_failure(void)
{
    if (this_thread.starved && this_thread.starved_device != DEVICE_CURRENT)
        return card_of(this_thread.starved_device);
    struct context *context = context_current();
    if (context)
        return context->card;
    return cards_first() ? cards_first() : card_of(0);
}

static void gather_from_driver(struct failure *failure, bool counted)
{
    int devices;
    failure->forked =
        fork_is_child() && driver.device_count(&devices) == CUDA_ERROR_NOT_INITIALIZED;
    unsigned long long id;
    size_t free;
    size_t total;
    if (context_identify(&id))
        failure->sticky_status = (int)driver.memory_info(&free, &total);

    struct card *card = card_of_failure();
    if (!card)
        return;
    struct visit visit;
    card_lock(card);
    bool visiting = visit_card(&visit, card, GATE_MEASURE);
    if (visiting) {
        card_measure_here(card);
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
    exit_watch();
    if (driver_ready()) {
        failure.driver_version = driver.version;
        if (!failure.forked)
            gather_from_driver(&failure, counted);
    }
    return failure;
}

void failure_starved(const struct origin *origin, int device, size_t bytes)
{
    this_thread.starved_device = device;
    this_thread.starved = true;
    this_thread.starved_bytes = bytes;
    if (this_thread.depth)
        return;
    struct failure failure = gather(origin, CUDA_ERROR_OUT_OF_MEMORY, true);
    failure.driver_call = true;
    explain_failure(&failure);
    reporting_write();
}

void failure_of_constructor(const struct origin *origin, int status)
{
    if (this_thread.depth > 1)
        return;
    struct failure failure = gather(origin, status, true);
    explain_failure(&failure);
    reporting_write();
}

void failure_of_convolution(const struct origin *origin, int status)
{
    if (this_thread.depth > 1)
        return;
    struct failure failure = gather(origin, status, false);
    explain_convolution_failed(&failure);
    reporting_write();
}

void failure_of_query(const struct origin *origin, int status,
                      const struct convolution *descriptors)
{
    if (this_thread.depth > 1)
        return;
    this_thread.inside++;
    struct failure failure = gather(origin, status, false);
    explain_query_failed(&failure, descriptors);
    if (descriptors) /* any other failure only says that one algorithm does not apply */
        reporting_write();
    this_thread.inside--;
}
