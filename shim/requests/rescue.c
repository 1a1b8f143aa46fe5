#include "shim/requests/rescue.h"

#include "shim/base/log.h"
#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/card/context.h"
#include "shim/card/history.h"
#include "shim/requests/failure.h"
#include "shim/requests/finish.h"

struct room rescue_room(const struct origin *origin, CUdevice device)
{
    struct context *context = context_current();
    if (context && device == DEVICE_CURRENT)
        device = context->card->device;
    if (device == DEVICE_CURRENT)
        return (struct room){.cards = UINT64_MAX, .rescue = true, .caller = origin->caller};
    struct card *card = card_of(device);
    return (struct room){
        .cards = card ? card_bit(card) : 0, .rescue = true, .caller = origin->caller};
}

void rescue_note(struct card *card, const struct origin *origin, size_t bytes)
{
    card_lock(card);
    card_event(card, EVENT_RESCUE, origin->call, bytes);
    card_unlock(card);
    log_info("GPU %d: %s succeeded once room was made", card->device, origin->call);
}

/* Contexts have counts of their own, and a constructor's cost is taken at its end. */
static size_t count_cost(const struct rescue *rescue, struct context *context)
{
    struct card *card = context->card;
    if (rescue->device != DEVICE_CURRENT || this_thread.constructing ||
        !(rescue->room.open & card_bit(card)))
        return 0;
    card_lock(card);
    size_t cost = card_measure_here(card) ? room_take_cost(card, PLAN_FIRST_COST_MAX) : 0;
    context->loaded[rescue->origin.library] += cost;
    card_unlock(card);
    return cost;
}

static bool make_room_or_wait(struct rescue *rescue)
{
    struct room *room = &rescue->room;
    if (!room->rescue)
        *room = rescue_room(&rescue->origin, rescue->device);
    if (room_make(room, (struct need){.sources = SOURCES_ALL}, UINT64_MAX))
        return true;
    /* A constructor waits as a whole. */
    struct lack lack = {.card = wait_card(rescue->device), .call = rescue->origin.call};
    return !this_thread.constructing && wait_for_room(&rescue->wait, room, &lack);
}

bool rescue_again(struct rescue *rescue, CUresult status)
{
    struct room *room = &rescue->room;
    bool safe = rescue->repeat == REPEAT_ALWAYS || !gate_is_closed_for(CLOSED_CAPTURE);
    if (status == CUDA_ERROR_OUT_OF_MEMORY && safe && make_room_or_wait(rescue))
        return true;
    wait_finish(&rescue->wait, status == CUDA_SUCCESS);
    if (status == CUDA_ERROR_OUT_OF_MEMORY) {
        failure_starved(&rescue->origin, rescue->device, 0);
    } else if (status == CUDA_SUCCESS) {
        struct context *context = context_current();
        if (context)
            rescue_note(context->card, &rescue->origin, count_cost(rescue, context));
    }
    uint64_t cards = room->open;
    room_close(room, KEEP_AS_IS);
    request_finish_on(cards);
    return false;
}
