#include "shim/requests/alloc.h"

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/card/context.h"
#include "shim/card/drain.h"
#include "shim/card/history.h"
#include "shim/card/reserve.h"
#include "shim/requests/failure.h"
#include "shim/requests/finish.h"
#include "shim/requests/rescue.h"

/* A request in progress. */
struct miss {
    struct allocation *allocation;
    struct card *card;
    struct context *context; /* the thread's, if that is on the card */
    struct request request;
    struct room room;
    bool measured;
    size_t keep; /* of the reserve, afterwards */
};

static struct miss miss_of(struct allocation *allocation, struct card *card,
                           struct context *current)
{
    enum library library = allocation->origin.library;
    struct ask ask = {allocation->asked, allocation->bytes, clock_ms(),
                      gate_is_closed_for(CLOSED_CAPTURE), (uintptr_t)&this_thread};
    return (struct miss){
        .allocation = allocation,
        .card = card,
        .context = current && current->card == card ? current : NULL,
        .request = {ask, library, this_thread.constructing, allocation->optional},
        .room = {.cards = card_bit(card), .rescue = library},
        .keep = KEEP_AS_IS,
    };
}

static void measure(struct miss *miss)
{
    struct card *card = miss->card;
    miss->measured = miss->context ? card_measure_here(card) : card_measure(card);
    if (miss->measured && !miss->request.library)
        card_start(card);
}

static struct plan make_plan(struct miss *miss)
{
    struct card *card = miss->card;
    struct figures figures = card_figures(card, miss->measured);
    struct plan plan = plan_request(&figures, &miss->request);
    /* Once the request has changed what is held, that says nothing of what should be. */
    const struct request *request = &miss->request;
    if (!(request->sources & SOURCE_RESERVE) && !request->failures && !request->has_held)
        miss->keep = plan.keep;
    if (plan.action == ACTION_HOLD) {
        reserve_grow(card, card->epoch.budget.owed);
        miss->request.has_held = true;
        figures = card_figures(card, miss->measured);
        plan = plan_request(&figures, &miss->request);
    }
    return plan;
}

static CUresult call(struct miss *miss, const struct plan *plan)
{
    struct allocation *allocation = miss->allocation;
    bool allowed = card_charge(miss->card, allocation->bytes) || plan->past_limit;
    CUresult status = allowed ? allocation->attempt(allocation) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        plan_note_failure(&miss->request);
    return status;
}

static void record_memory(const struct miss *miss)
{
    struct allocation *allocation = miss->allocation;
    struct card *card = miss->card;
    if (allocation->record) {
        allocation->record(allocation, miss->context);
    } else if (allocation->key.value) {
        bool outlives_context = allocation->key.kind == HOLDING_PHYSICAL;
        holdings_add(&card->holdings, allocation->key, allocation->bytes, miss->request.library,
                     outlives_context ? NULL : miss->context);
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
    /* What no card of this size could hold is a probe or a mistake, and its repeat is no retry. */
    if (miss->measured && ask->bytes <= card->total)
        loan_record(&epoch->loan, &epoch->budget, ask, refused);
    if (miss->measured && refused)
        card_note_refusal(card, name, ask);
    if (status == CUDA_SUCCESS) {
        card_note_grant(card, name, ask, plan->lent);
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

static void tell_outcome(const struct miss *miss, const struct plan *plan, CUresult status)
{
    const struct allocation *allocation = miss->allocation;
    if (status == CUDA_SUCCESS && plan->lent)
        log_info("GPU %d: lent %s of the reserve", miss->card->device,
                 size_format(plan->lent).text);
    if (!miss->request.library || !miss->request.sources)
        return;
    if (status == CUDA_SUCCESS)
        rescue_note(miss->card, &allocation->origin, allocation->asked);
    else if (status == CUDA_ERROR_OUT_OF_MEMORY)
        failure_starved(&allocation->origin, allocation->device, allocation->asked);
}

CUresult alloc_from_driver(struct allocation *allocation, struct context *current)
{
    enum library library = allocation->origin.library;
    if (library == LIBRARY_NCCL || library == LIBRARY_NVSHMEM)
        gate_close(CLOSED_PEERS);
    struct card *card = current ? current->card : NULL;
    if (allocation->device != DEVICE_CURRENT)
        card = card_of(allocation->device);
    if (!card)
        return allocation->attempt(allocation);

    struct miss miss = miss_of(allocation, card, current);
    struct plan plan;
    CUresult status;
    for (bool done = false; !done;) {
        /* The plan and the call share one hold of the lock, so no thread takes what was planned on.
         */
        if (miss.request.sources)
            card_lock_after(card, &card->gate.frees);
        else
            card_lock(card);
        measure(&miss);
        plan = make_plan(&miss);
        status = plan.action == ACTION_CALL ? call(&miss, &plan) : CUDA_ERROR_OUT_OF_MEMORY;
        done = status != CUDA_ERROR_OUT_OF_MEMORY || plan.action == ACTION_REFUSE;
        if (done && library)
            record_for_library(&miss, status);
        else if (done)
            record_for_job(&miss, &plan, status);
        card_unlock(card);

        if (plan.action == ACTION_MAKE_ROOM)
            make_room(&miss, plan.need);
    }

    tell_outcome(&miss, &plan, status);
    if (miss.room.open)
        room_close(&miss.room, miss.keep);
    else
        card_rebalance(card, miss.keep);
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
