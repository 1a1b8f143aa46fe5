#include "shim/requests/library_call.h"

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/card/accounts.h"
#include "shim/card/activity.h"
#include "shim/card/balance.h"
#include "shim/card/context.h"
#include "shim/card/history.h"
#include "shim/card/yield.h"
#include "shim/report/explain.h"
#include "shim/report/report.h"
#include "shim/report/status.h"
#include "shim/requests/caller.h"
#include "shim/requests/failure.h"
#include "shim/requests/finish.h"
#include "shim/requests/process.h"
#include "shim/requests/rescue.h"

/* A larger fall in free memory during any but a library's first handle was a neighbour's doing. */
#define LATER_COST_MAX (64 * MiB)

static bool lacks_room_for_a_handle(const struct card *card)
{
    return card_available(card) < max(card->epoch.budget.size, PLAN_FIRST_COST_MAX);
}

static bool is_full(const struct card *card)
{
    return plan_card_is_full(card_available(card), card->epoch.budget.terms.total);
}

/* Draws on every source, on the cards where the call may have failed for lack of memory. Nobody can
 * say how much it needs. Returns those cards. */
static uint64_t make_all_room(struct room *room, const struct origin *origin, int status)
{
    enum status_kind kind = status_of_library(origin->library, status).kind;
    bool certain = this_thread.starved || kind == STATUS_NO_MEMORY;
    if (process.state != PROCESS_ACTIVE || settings()->observe ||
        gate_is_closed_for(CLOSED_CAPTURE) || (!certain && kind != STATUS_VAGUE))
        return 0;
    uint64_t full = room_open(room, is_full);
    uint64_t cards = certain ? room->open : full;
    while (cards && room_make(room, (struct need){.sources = SOURCES_ALL}, cards))
        continue;
    return cards;
}

void constructor_begin(struct construction *construction, const struct origin *origin)
{
    *construction = (struct construction){.origin = *origin};
    library_call_begin(&construction->origin);
    if (this_thread.constructing++ || process.state != PROCESS_ACTIVE)
        return;
    activity_note_work();
    this_thread.inside++;
    struct room *room = &construction->room;
    *room = rescue_room(origin, DEVICE_CURRENT);
    uint64_t full = room_open(room, lacks_room_for_a_handle);
    if (full)
        room_make(room, (struct need){.sources = SOURCES_OWN}, full);
    this_thread.inside--;
    this_thread.library_bytes = 0;
}

/* What the first handle loads stays until the context ends; a later one's cost ends with it. */
static size_t count_handle(struct context *context, enum library library, const void *handle)
{
    struct card *card = context->card;
    bool first = !context->has_handle[library];
    size_t cost = room_take_cost(card, first ? PLAN_FIRST_COST_MAX : LATER_COST_MAX);
    if (first)
        context->loaded[library] += cost;
    else
        holdings_add(&card->holdings, holding_key(HOLDING_HANDLE, (uintptr_t)handle), cost,
                     &card->holdings.bytes[library], context);
    return cost;
}

/* Returns the card that the handle is on, or NULL. */
static struct card *note_handle(const struct construction *construction, const void *handle)
{
    const struct origin *origin = &construction->origin;
    process_has_handle = true;
    struct context *context = context_current();
    if (!context)
        return NULL;
    struct card *card = context->card;
    size_t cost = this_thread.library_bytes;
    card_lock(card);
    bool measured = card_measure_here(card);
    if (measured) {
        /* Where the constructor made the context too, the two costs cannot be told apart. */
        if (construction->room.open & card_bit(card)) {
            cost += count_handle(context, origin->library, handle);
            card->history.counters[COUNTER_RESCUED] +=
                construction->repeated || cost > card->rooms.unowed;
        }
        context->has_handle[origin->library] = true;
        card_start(card);
        card_recount(card);
        card->epoch.budget.has_handle = true;
        card->epoch.hold.library_ms = clock_ms();
        card_event(card, EVENT_HANDLE, origin->call, cost);
    }
    card_unlock(card);
    if (measured)
        log_info("GPU %d: %s took %s", card->device, origin->call, size_format(cost).text);
    return card;
}

static void end_outermost(struct construction *construction, int status, void *const *handle)
{
    wait_finish(&construction->wait, status == 0);
    struct card *card = NULL;
    if (status != 0)
        failure_of_constructor(&construction->origin, status);
    else if (process.state == PROCESS_ACTIVE)
        card = note_handle(construction, handle ? *handle : NULL);

    uint64_t cards = construction->room.open;
    room_close(&construction->room, KEEP_AS_IS);
    if (card && !(cards & card_bit(card))) {
        card_rebalance(card, KEEP_AS_IS);
        cards |= card_bit(card);
    }
    request_finish_on(cards);
}

/* With room for any handle, a vague status has some other cause, which no wait would cure. */
static bool cannot_hold_a_handle(const struct card *card)
{
    return card->accounts.free < PLAN_FIRST_COST_MAX;
}

static bool wait_to_construct(struct construction *construction, int status)
{
    struct room *room = &construction->room;
    enum status_kind kind = status_of_library(construction->origin.library, status).kind;
    if (!settings()->wait_ms || process.state != PROCESS_ACTIVE ||
        gate_is_closed_for(CLOSED_CAPTURE) ||
        !(this_thread.starved || kind == STATUS_NO_MEMORY || kind == STATUS_VAGUE))
        return false;
    struct card *card = wait_card(this_thread.starved ? this_thread.failed_device : DEVICE_CURRENT);
    if (!card ||
        (!this_thread.starved && !(room_open(room, cannot_hold_a_handle) & card_bit(card))))
        return false;
    struct lack lack = {.card = card, .call = construction->origin.call};
    if (!wait_for_room(&construction->wait, room, &lack))
        return false;
    make_all_room(room, &construction->origin, status);
    return true;
}

static bool is_worth_repeating(struct construction *construction, int status)
{
    if (status == 0 || this_thread.constructing > 1)
        return false;
    this_thread.inside++;
    bool again = !construction->repeated &&
                 make_all_room(&construction->room, &construction->origin, status);
    again = again || wait_to_construct(construction, status);
    construction->repeated |= again;
    this_thread.inside--;
    return again;
}

bool constructor_again(struct construction *construction, int status, void *const *handle)
{
    if (is_worth_repeating(construction, status)) {
        this_thread.starved = false;
        this_thread.starved_bytes = this_thread.library_bytes = 0;
        return true;
    }
    if (--this_thread.constructing == 0) {
        this_thread.inside++;
        end_outermost(construction, status, handle);
        this_thread.inside--;
    }
    library_call_end();
    return false;
}

/* A first convolution loads kernels that no hook sees, and the job may end before the next round.
 */
static void sample_first_convolution(void)
{
    this_thread.has_convolved = true;
    if (!report_wanted() || process.state != PROCESS_ACTIVE || gate_is_closed_for(CLOSED_CAPTURE))
        return;
    struct context *context = context_current();
    if (context) {
        card_lock(context->card);
        if (card_measure_here(context->card))
            card_publish(context->card);
        card_unlock(context->card);
    }
}

/* A convolution is never repeated, but frameworks go on to their next algorithm. */
static void make_room_for_next_algorithm(const struct origin *origin, int status)
{
    if (this_thread.depth > 1 || process.state != PROCESS_ACTIVE)
        return;
    struct room room = rescue_room(origin, DEVICE_CURRENT);
    uint64_t cards = make_all_room(&room, origin, status);
    for (struct card *card = cards_first(); card; card = card->next) {
        if (cards & card_bit(card)) {
            card_lock(card);
            card_pause(card);
            card_unlock(card);
        }
    }
    uint64_t opened = room.open;
    room_close(&room, KEEP_AS_IS);
    request_finish_on(opened);
}

void convolution_end(const struct origin *origin, int status)
{
    activity_note_work();
    this_thread.probes.workspace = 0;
    if (status == 0)
        explain_convolution_succeeded();
    if (status != 0 || !this_thread.has_convolved) {
        struct guard guard = guard_enter();
        this_thread.inside++;
        if (status == 0) {
            sample_first_convolution();
        } else {
            failure_of_convolution(origin, status);
            make_room_for_next_algorithm(origin, status);
        }
        this_thread.inside--;
        guard_leave(guard);
    }
    library_call_end();
}
