/* The first source of room: what the shim keeps only for speed. */
#include "shim/card/drain.h"
#include "shim/card/idle.h"
#include "shim/card/ordered.h"
#include "shim/room/source.h"

bool source_pool(struct card *card, struct room *room, const struct need *need)
{
    (void)room;
    gate_await_drained();
    bool gave = idle_reclaim_all(card, GATE_FREE);
    gave |= idle_evict(card, need->arena ? POOL_EVICT_EMPTY : POOL_EVICT_IDLE, GATE_FREE);

    card_lock(card);
    if (need->ordered && gate_allows(card, GATE_FREE))
        ordered_trim(card);
    card_unlock(card);
    return gave;
}
