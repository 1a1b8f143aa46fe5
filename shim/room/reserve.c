/* The second source of room: the part of this process's reserve that is really held. */
#include "shim/card/reserve.h"

#include "shim/card/history.h"
#include "shim/room/source.h"

bool source_reserve(struct card *card, struct room *room, const struct need *need)
{
    card_lock(card);
    if (room->rescue) {
        card->rooms.let_go = max(card->rooms.let_go, card->reserve.held);
        card_publish(card); /* first, so that the user's other processes never see it as free */
    }
    bool gives = card->reserve.held > need->held;
    reserve_release(card, need->held);
    card_unlock(card);

    reserve_free_plain(card, need->held, GATE_FREE);

    card_lock_after(card, &card->gate.frees);
    if (room->rescue)
        card_publish(card);
    card_unlock(card);
    return gives;
}
