#include "shim/policy/room.h"

#include "shim/base/log.h"
#include "shim/policy/context.h"
#include "shim/policy/settle.h"
#include "shim/policy/tell.h"

/* More than any handle or kernel is known to cost. With this much free a constructor needs no help,
 * and a larger fall in free memory during one was a neighbour's doing. */
#define FIRST_COST_MAX GiB
#define LATER_COST_MAX (64 * MiB)

/* Memory in use that neither this process nor the job's others account for. */
static int64_t unexplained(const struct card *card)
{
    return (int64_t)(card->total + card->others.let_go) -
           (int64_t)(card->free + card_usage(card).all + card->others.charged);
}

/* What has been taken unseen since the first room opened, or since this was last asked. */
static size_t take_cost(struct card *card, size_t at_most)
{
    int64_t growth = unexplained(card) - card->unexplained_before;
    size_t cost = growth > 0 ? min((size_t)growth, at_most) : 0;
    card->unexplained_before += growth - (int64_t)cost;
    return cost;
}

static void let_go(struct card *card)
{
    settle_evict(card, POOL_EVICT_IDLE);
    card_await(card, &card->trimming);
    card->let_go = max(card->let_go, card->reserve.held);
    card_publish(card); /* first, so that the user's other processes never see it as free */
    reserve_shrink(card, 0);
    card_publish(card);
}

static void open_on(struct room *room, struct card *card, bool starved)
{
    struct visit visit;
    bool visiting = visit_card(&visit, card);
    if (!visiting && !card->started)
        return;
    if (visiting)
        card_measure(card);
    room->cards |= card_bit(card);
    if (card->rooms++ == 0) {
        card->free_before = card_room(card);
        card->unowed_before = minus(card->free_before + card->reserve.held, card->budget.owed);
        card->unexplained_before = unexplained(card);
    }
    if (starved || card_room(card) < max(card->budget.size, FIRST_COST_MAX))
        let_go(card);
    if (visiting)
        visit_end(&visit);
}

/* A thread with no context gets one during the call, on a card that cannot be known beforehand. */
static void open_room(struct room *room, bool starved)
{
    CUdevice device = room->device;
    struct context *context = context_enter();
    if (context) {
        if (device == DEVICE_CURRENT)
            device = context->card->device;
        card_unlock(context->card);
    }
    for (struct card *card = cards_first(); card; card = card->next) {
        if (device != DEVICE_CURRENT && device != card->device)
            continue;
        card_lock(card);
        open_on(room, card, starved);
        card_unlock(card);
    }
}

static void close_on(struct card *card)
{
    struct visit visit;
    bool visiting = visit_card(&visit, card);
    bool measured = visiting && card_measure(card) == CUDA_SUCCESS;
    card->rooms--;
    if (measured) {
        size_t retake = budget_to_retake(&card->budget, card->free_before);
        settle_at(visit.context, max(card->reserve.held, retake));
    } else {
        card->let_go = card->rooms ? card->let_go : 0;
        card_publish(card);
    }
    if (visiting)
        visit_end(&visit);
}

static void close_room(const struct room *room)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        if (!(room->cards & card_bit(card)))
            continue;
        card_lock(card);
        close_on(card);
        settle_leave(card);
    }
}

void rescue_begin(struct room *room, const struct origin *origin, CUdevice device)
{
    *room = (struct room){*origin, device, 0};
    open_room(room, true);
}

static void note_rescue(const struct room *room, size_t bytes)
{
    struct context *context = context_enter();
    if (!context)
        return;
    struct card *card = context->card;
    /* Allocations and contexts have counts of their own, and a constructor's is taken at its end.
     */
    if (!bytes && room->device == DEVICE_CURRENT && !this_thread.constructing &&
        room->cards & card_bit(card) && card_measure(card) == CUDA_SUCCESS) {
        bytes = take_cost(card, FIRST_COST_MAX);
        context->loaded[room->origin.library] += bytes;
    }
    card_event(card, EVENT_RESCUE, room->origin.call, bytes);
    log_info("GPU %d: %s succeeded once the reserve was let go", card->device, room->origin.call);
    card_unlock(card);
}

void rescue_end(struct room *room, CUresult status, size_t bytes)
{
    if (status == CUDA_SUCCESS)
        note_rescue(room, bytes);
    else if (status == CUDA_ERROR_OUT_OF_MEMORY)
        tell_starved(&room->origin, room->device, bytes);
    close_room(room);
}

void handle_begin(struct room *room, const struct origin *origin)
{
    *room = (struct room){*origin, DEVICE_CURRENT, 0};
    tell_enter(&room->origin);
    if (this_thread.constructing++ || process.state != PROCESS_ACTIVE)
        return;
    this_thread.inside++;
    open_room(room, false);
    this_thread.inside--;
    this_thread.library_bytes = 0;
}

/* What the first handle loads stays until the context ends; a later one's cost ends with it. */
static size_t count_handle(struct context *context, enum library library, const void *handle)
{
    struct card *card = context->card;
    bool first = !context->has_handle[library];
    size_t cost = take_cost(card, first ? FIRST_COST_MAX : LATER_COST_MAX);
    if (first)
        context->loaded[library] += cost;
    else
        holdings_add(&card->holdings, holding_key(HOLDING_HANDLE, (uintptr_t)handle), cost, library,
                     context);
    return cost;
}

static void note_handle(const struct room *room, const void *handle)
{
    struct context *context = context_enter();
    if (!context)
        return;
    struct card *card = context->card;
    if (card_measure(card) == CUDA_SUCCESS) {
        /* Where the constructor made the context too, the two costs cannot be told apart. */
        bool measured = room->cards & card_bit(card);
        size_t cost = this_thread.library_bytes;
        if (measured)
            cost += count_handle(context, room->origin.library, handle);
        context->has_handle[room->origin.library] = true;
        card_start(card);
        card_recount(card);
        card->budget.has_handle = true;
        if (measured && cost > card->unowed_before)
            card->counters[COUNTER_RESCUED]++;
        card_event(card, EVENT_HANDLE, room->origin.call, cost);
        log_info("GPU %d: %s took %s", card->device, room->origin.call, size_format(cost).text);
        settle(context);
    }
    settle_leave(card);
}

void handle_end(struct room *room, int status, void *const *handle)
{
    if (--this_thread.constructing == 0) {
        this_thread.inside++;
        if (status != 0)
            tell_failure(&room->origin, status);
        else if (process.state == PROCESS_ACTIVE)
            note_handle(room, handle ? *handle : NULL);
        close_room(room);
        this_thread.inside--;
    }
    tell_leave();
}
