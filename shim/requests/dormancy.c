#include "shim/requests/dormancy.h"

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/card/accounts.h"
#include "shim/card/activity.h"
#include "shim/card/balance.h"
#include "shim/card/gate.h"
#include "shim/room/room.h"

static uint64_t worked_ms;
static uint64_t due_ms;
static bool is_dormant;

static void tell_others(struct card *card, uint64_t idle_ms)
{
    card_lock(card);
    card->board.notice.idle_ms = card->epoch.started ? idle_ms : 0;
    board_post(&card->board);
    card_unlock(card);
}

static size_t usage_of(struct card *card)
{
    card_lock(card);
    size_t all = card_usage(card).all;
    card_unlock(card);
    return all;
}

static void give_back(struct card *card)
{
    size_t before = usage_of(card);
    if (before) {
        struct room room = {.cards = card_bit(card)};
        room_make(&room, (struct need){.sources = SOURCE_CACHES, .while_idle = true}, UINT64_MAX);
        room_make(&room, (struct need){.sources = SOURCE_POOL, .ordered = true}, UINT64_MAX);
        room_close(&room, KEEP_AS_IS);
    }
    tell_others(card, worked_ms);
    size_t given = minus(before, usage_of(card));
    if (given)
        log_info("GPU %d: idle for %s, so gave back %s", card->device,
                 duration_format(clock_ms() - worked_ms).text, size_format(given).text);
}

/* A call that waits for memory holds its framework's lock, and a capture forbids any free. */
static bool is_mid_call(void)
{
    return waits_in_process || gate_is_closed_for(CLOSED_CAPTURE);
}

static void resume(void)
{
    is_dormant = false;
    cards_rebalance();
    for (struct card *card = cards_first(); card; card = card->next)
        tell_others(card, 0);
}

void dormancy_look(void)
{
    if (!settings()->idle_ms)
        return;
    uint64_t now = clock_ms();
    if (activity == ACTIVITY_WORKING || is_mid_call()) {
        activity = ACTIVITY_QUIET;
        worked_ms = now;
        due_ms = now + settings()->idle_ms;
        if (is_dormant)
            resume();
        return;
    }
    enum activity was = is_dormant ? ACTIVITY_DORMANT : ACTIVITY_QUIET;
    if (now < due_ms || !atomic_compare_exchange_strong(&activity, &was, ACTIVITY_DORMANT))
        return;
    is_dormant = true;
    /* Deleting a tensor launches nothing, so the cache can fill again meanwhile. */
    due_ms = now + settings()->idle_ms;
    for (struct card *card = cards_first(); card; card = card->next)
        give_back(card);
}
