#include "shim/requests/failure.h"

#include "shim/base/fork.h"
#include "shim/base/guard.h"
#include "shim/card/accounts.h"
#include "shim/card/context.h"
#include "shim/card/history.h"
#include "shim/report/explain.h"
#include "shim/report/status.h"
#include "shim/requests/exit.h"
#include "shim/requests/process.h"
#include "shim/requests/reporting.h"
#include "shim/requests/review.h"
#include "shim/room/caches.h"

#include <string.h>

static atomic_uint starvations; /* of driver calls outside any library's call, on any thread */

static void ask_caches(struct snapshot *snapshot)
{
    struct card *card = card_of(snapshot->ordinal);
    caches_measure(card);
    card_lock(card);
    snapshot->caches = card->history.caches;
    card_unlock(card);
}

/* The card that a call failed on. With no context, it is the one most likely meant. */
static struct card *card_of_failure(void)
{
    if ((this_thread.starved || this_thread.barred) && this_thread.failed_device != DEVICE_CURRENT)
        return card_of(this_thread.failed_device);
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
    if (this_thread.barred)
        driver.device_attribute(&failure->compute_mode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE,
                                card->device);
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
    failure->ask_caches = ask_caches;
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
        .capturing = gate_is_closed_for(CLOSED_CAPTURE),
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

/* For a driver call that failed outside any library's call. */
static struct failure gather_alone(const struct origin *origin, int status)
{
    struct failure failure = gather(origin, status, true);
    failure.driver_call = true;
    this_thread.starved = this_thread.barred = false;
    this_thread.starved_bytes = 0;
    return failure;
}

void failure_starved(const struct origin *origin, int device, size_t bytes)
{
    this_thread.failed_device = device;
    this_thread.starved = true;
    this_thread.starved_bytes = bytes;
    if (this_thread.depth)
        return;
    starvations++;
    struct failure failure = gather_alone(origin, CUDA_ERROR_OUT_OF_MEMORY);
    /* cuDNN's own search for an algorithm tries workspaces that may not fit. */
    if (origin->library == LIBRARY_CUDNN)
        explain_convolution_failed(&failure);
    else
        explain_failure(&failure);
    review_start();
    reporting_write();
}

void failure_of_request(const struct origin *origin, struct card *card)
{
    struct failure failure = {
        .call = origin->call,
        .refused = true,
        .driver_call = true,
        .status = CUDA_ERROR_OUT_OF_MEMORY,
        .code = origin->code,
        .allocation_failed = true,
        .driver_version = driver.version,
        .ask_caches = ask_caches,
    };
    card_lock(card);
    card_snapshot(card, &failure.card);
    card_unlock(card);
    failure.allocation_bytes = failure.card.refusals.latest.bytes;
    if (!failure.allocation_bytes)
        return; /* another thread has been granted as much already */
    process_await_launch();
    explain_refusal(&failure);
    review_start();
}

static bool is_only_card(void)
{
    int devices;
    return driver.device_count(&devices) == CUDA_SUCCESS && devices == 1;
}

int failure_unless_context(struct origin origin, int device, int status)
{
    if (status == CUDA_SUCCESS)
        explain_context_succeeded();
    /* Older drivers give the second for a card's compute mode. */
    if (status != CUDA_ERROR_DEVICE_UNAVAILABLE && status != CUDA_ERROR_INVALID_DEVICE)
        return status;
    this_thread.failed_device = device;
    this_thread.barred = true;
    if (this_thread.depth)
        return status;
    struct failure failure = gather_alone(&origin, status);
    if (failure.compute_mode == CU_COMPUTEMODE_DEFAULT)
        return status;
    if (is_only_card())
        explain_failure(&failure);
    else
        explain_context_failed(&failure);
    review_start();
    reporting_write();
    return status;
}

/* A child that never meant to use CUDA still runs its parent's destructors. */
static bool tidies_up(const char *call)
{
    return strstr(call, "Free") || strstr(call, "Destroy") || strstr(call, "Release") ||
           strstr(call, "Unmap") || strstr(call, "Reset") || strstr(call, "Detach");
}

int failure_in_child(const char *call, bool driver_call, int status)
{
    /* The runtime has the same number for it. */
    if (status != CUDA_ERROR_NOT_INITIALIZED || this_thread.depth || this_thread.inside ||
        tidies_up(call))
        return status;
    struct guard guard = guard_enter();
    this_thread.inside++;
    struct failure failure = gather(&(struct origin){.call = call}, status, false);
    failure.driver_call = driver_call;
    failure.allocation_failed = false;
    explain_failure(&failure);
    reporting_write();
    this_thread.inside--;
    guard_leave(guard);
    return status;
}

void failure_of_constructor(const struct origin *origin, int status)
{
    if (this_thread.depth > 1)
        return;
    struct failure failure = gather(origin, status, true);
    explain_failure(&failure);
    reporting_write();
}

unsigned failure_starvations(void)
{
    return starvations;
}

/* NCCL works on threads of its own, where a driver call that ran out was explained as it failed. */
void failure_of_communicator(const struct origin *origin, int status, unsigned starvations_before)
{
    if (status != NCCL_UNHANDLED_CUDA_ERROR || starvations != starvations_before)
        return;
    this_thread.inside++;
    library_call_begin(origin);
    failure_of_constructor(origin, status);
    library_call_end();
    this_thread.inside--;
}

void failure_of_convolution(const struct origin *origin, int status)
{
    if (this_thread.depth > 1)
        return;
    struct failure failure = gather(origin, status, false);
    explain_convolution_failed(&failure);
    review_start();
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
    review_start();
    if (descriptors) /* any other failure only says that one algorithm does not apply */
        reporting_write();
    this_thread.inside--;
}
