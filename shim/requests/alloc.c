#include "shim/requests/alloc.h"

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/card/accounts.h"
#include "shim/card/activity.h"
#include "shim/card/balance.h"
#include "shim/card/context.h"
#include "shim/card/drain.h"
#include "shim/card/history.h"
#include "shim/card/reserve.h"
#include "shim/card/shortage.h"
#include "shim/requests/admission.h"
#include "shim/requests/caller.h"
#include "shim/requests/failure.h"
#include "shim/requests/finish.h"
#include "shim/requests/rescue.h"
#include "shim/requests/wait.h"
#include "shim/stacks/capture.h"

/* A request in progress. */
struct miss {
    struct allocation *allocation;
    struct card *card;
    struct context *context; /* the thread's, if that is on the card */
    struct request request;
    struct room room;
    struct waiting wait;
    bool measured;
    bool planned;
    bool contested; /* by another of the job's processes, for the last of the limit */
    uint64_t patience_ms;
};

/* A constructor waits as a whole, since it holds a room open. What cuDNN allocates outside one, and
 * outside a convolution, is a workspace for timing an algorithm. */
static bool may_wait(const struct allocation *allocation, const struct ask *ask)
{
    if (!settings()->wait_ms || allocation->optional || this_thread.constructing)
        return false;
    if (allocation->origin.library)
        return allocation->origin.library != LIBRARY_CUDNN || this_thread.depth;
    return ask->last_chance || !probe_is_likely(&this_thread.probes, &ask->caller, ask->asked);
}

static struct miss miss_of(struct allocation *allocation, struct card *card,
                           struct context *current)
{
    enum library library = allocation->origin.library;
    enum caller caller = allocation->origin.caller;
    struct ask ask = {
        .asked = allocation->asked,
        .bytes = allocation->bytes,
        .now_ms = clock_ms(),
        .last_chance = gate_is_closed_for(CLOSED_CAPTURE),
        .thread = (uintptr_t)&this_thread,
        .caller = treatment_of_request(caller, card),
    };
    return (struct miss){
        .allocation = allocation,
        .card = card,
        .context = current && current->card == card ? current : NULL,
        .request = {ask, library, this_thread.constructing, allocation->optional,
                    .may_wait = may_wait(allocation, &ask)},
        .room = {.cards = card_bit(card), .rescue = library, .caller = caller},
    };
}

static void measure(struct miss *miss)
{
    struct card *card = miss->card;
    struct request *request = &miss->request;
    miss->measured =
        miss->context ? card_measure_for(card, request->ask.bytes) : card_measure(card);
    if (miss->measured && !request->library)
        card_meet(card, miss->room.caller, &request->ask.caller);
    if (!miss->planned)
        request->held = card->reserve.held;
    miss->planned = true;
}

static struct plan make_plan(struct miss *miss)
{
    struct card *card = miss->card;
    struct figures figures = card_figures(card, miss->measured);
    struct plan plan = plan_request(&figures, &miss->request);
    if (plan.action != ACTION_HOLD)
        return plan;
    reserve_grow(card, card->epoch.budget.owed);
    miss->request.has_held = true;
    figures = card_figures(card, miss->measured);
    return plan_request(&figures, &miss->request);
}

static CUresult call(struct miss *miss, const struct plan *plan)
{
    struct allocation *allocation = miss->allocation;
    bool patient = !plan->past_limit && (!miss->contested || clock_ms() < miss->patience_ms);
    enum share_answer answer = card_charge(miss->card, allocation->bytes, patient);
    if (answer == SHARE_CONTESTED && !miss->contested)
        miss->patience_ms = clock_ms() + SHARE_PATIENCE_MS;
    miss->contested = answer == SHARE_CONTESTED;

    bool allowed = answer == SHARE_GRANTED || plan->past_limit;
    CUresult status = allowed ? allocation->attempt(allocation) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status == CUDA_ERROR_OUT_OF_MEMORY && !miss->contested)
        plan_note_failure(&miss->request);
    return status;
}

static void record_memory(const struct miss *miss)
{
    struct allocation *allocation = miss->allocation;
    struct card *card = miss->card;
    if (allocation->record) {
        allocation->record(allocation, card, miss->context);
    } else if (allocation->key.value) {
        bool outlives_context = allocation->key.kind == HOLDING_PHYSICAL;
        holdings_add(&card->holdings, allocation->key, allocation->bytes,
                     &card->holdings.bytes[miss->request.library],
                     outlives_context ? NULL : miss->context);
        holdings_attribute(&card->holdings, allocation->key, &allocation->requester);
        if (!miss->request.library)
            timeline_allocated(&card->history.timeline, allocation->asked);
    }
}

static void record_for_library(const struct miss *miss, CUresult status)
{
    struct card *card = miss->card;
    if (status == CUDA_SUCCESS) {
        record_memory(miss);
        card->rooms.let_go = minus(card->rooms.let_go, miss->allocation->bytes);
        card->epoch.hold.library_ms = miss->request.ask.now_ms;
        this_thread.library_bytes += miss->allocation->bytes;
    }
    /* A budget that started halfway through a handle would show a total that does not fit. */
    if (!card->epoch.started && !this_thread.constructing && card_measure(card))
        card_start(card);
}

static void record_for_job(const struct miss *miss, const struct plan *plan, CUresult status)
{
    struct card *card = miss->card;
    struct epoch *epoch = &card->epoch;
    const struct ask *ask = &miss->request.ask;
    const char *name = miss->allocation->origin.call;
    bool refused = status == CUDA_ERROR_OUT_OF_MEMORY && !miss->request.optional;
    if (miss->measured && refused)
        card_note_refusal(card, name, ask,
                          loan_judge(&epoch->loan, &epoch->budget, ask) != VERDICT_REFUSE);
    /* What no card of this size could hold is a probe or a mistake, and its repeat is no retry. */
    if (miss->measured && ask->bytes <= card->total)
        loan_record(&epoch->loan, &epoch->budget, ask, refused);
    if (status == CUDA_SUCCESS) {
        card_note_grant(card, name, miss->allocation->origin.code, ask, plan->lent);
        record_memory(miss);
        epoch->has_allocated = true;
    }
}

static void make_room(struct miss *miss, struct need need)
{
    miss->room.tried = miss->request.sources;
    bool made = room_make(&miss->room, need, UINT64_MAX);
    plan_note_room(&miss->request, miss->room.tried, made);
}

static void wait_for_others(struct miss *miss, size_t shortfall)
{
    const struct allocation *allocation = miss->allocation;
    struct lack lack = {miss->card, allocation->origin.call, allocation->asked, shortfall};
    plan_note_wait(&miss->request, wait_for_room(&miss->wait, &miss->room, &lack));
    miss->planned = false;
}

static void note_try(const struct miss *miss, CUresult status)
{
    const struct allocation *allocation = miss->allocation;
    if (miss->request.library || allocation->optional)
        return;
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        probe_note_refusal(&this_thread.probes, allocation->asked);
    /* An expandable segment's try goes on, page by page, until the pages are mapped. */
    else if (allocation->key.kind != HOLDING_PHYSICAL)
        probe_note_success(&this_thread.probes);
}

static void tell_outcome(const struct miss *miss, const struct plan *plan, CUresult status)
{
    const struct allocation *allocation = miss->allocation;
    if (status == CUDA_SUCCESS && plan->lent)
        log_info("GPU %d: lent %s of the reserve", miss->card->device,
                 size_format(plan->lent).text);
    if (status == CUDA_ERROR_OUT_OF_MEMORY && !miss->request.library && !miss->request.optional)
        failure_of_request(&allocation->origin, miss->card);
    if (!miss->request.library)
        return;
    if (status == CUDA_SUCCESS && miss->request.sources)
        rescue_note(miss->card, &allocation->origin, allocation->asked);
    else if (status == CUDA_ERROR_OUT_OF_MEMORY)
        failure_starved(&allocation->origin, allocation->device, allocation->asked);
}

void alloc_note_requester(struct allocation *allocation)
{
    const struct origin *origin = &allocation->origin;
    if (stacks_wanted() && !allocation->requester.stack)
        allocation->requester =
            (struct requester){stack_capture(), origin->library, origin->caller};
}

static struct card *card_for(const struct allocation *allocation, struct context **current)
{
    if (allocation->device != DEVICE_CURRENT)
        return card_of(allocation->device);
    if (!*current)
        *current = context_current();
    return *current ? (*current)->card : NULL;
}

CUresult alloc_from_driver(struct allocation *allocation, struct context *current)
{
    enum library library = allocation->origin.library;
    if (library == LIBRARY_NCCL || library == LIBRARY_NVSHMEM)
        gate_close(CLOSED_PEERS);
    struct card *card;
    struct shortage shortage = shortage_watch();
    while (!(card = card_for(allocation, &current)) && shortage_wait(&shortage))
        continue;
    if (!card)
        return shortage.lasts ? CUDA_ERROR_OUT_OF_MEMORY : allocation->attempt(allocation);

    /* The context may have been made where no hook saw it. */
    if (!admission_pass(card->device))
        return CUDA_ERROR_OUT_OF_MEMORY;

    activity_note_work();
    alloc_note_requester(allocation);
    struct miss miss = miss_of(allocation, card, current);
    miss.request.was_passed_on = allocation->has_failed;
    struct plan plan = {0};
    CUresult status;
    bool balanced = false;
    for (bool done = false; !done;) {
        /* One hold of the lock covers the plan and the call: no thread takes what was planned on.
         */
        if (miss.request.sources)
            card_lock_after(card, &card->gate.frees);
        else
            card_lock(card);
        if (!miss.contested) {
            measure(&miss);
            plan = make_plan(&miss);
        }
        status = plan.action == ACTION_CALL ? call(&miss, &plan) : CUDA_ERROR_OUT_OF_MEMORY;
        done = status != CUDA_ERROR_OUT_OF_MEMORY || plan.action == ACTION_REFUSE;
        if (done && library)
            record_for_library(&miss, status);
        else if (done)
            record_for_job(&miss, &plan, status);
        if (status == CUDA_SUCCESS && miss.measured)
            balanced = card_stays_balanced(card, allocation->bytes, 0);
        card_unlock(card);

        if (miss.contested)
            clock_pause(SHARE_PAUSE_US);
        else if (plan.action == ACTION_MAKE_ROOM)
            make_room(&miss, plan.need);
        else if (plan.action == ACTION_WAIT)
            wait_for_others(&miss, plan.shortfall);
    }

    wait_finish(&miss.wait, status == CUDA_SUCCESS);
    note_try(&miss, status);
    tell_outcome(&miss, &plan, status);
    size_t keep = status == CUDA_SUCCESS ? plan.keep : miss.request.held;
    if (miss.room.open || miss.room.asking)
        room_close(&miss.room, keep);
    else if (!balanced)
        card_rebalance(card, keep);
    request_finish(card);
    return status;
}

CUresult alloc_unpooled(struct allocation *allocation)
{
    return alloc_from_driver(allocation, context_current());
}

void alloc_note_managed(void)
{
    accounts_have_managed = true;
}
