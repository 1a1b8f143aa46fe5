/* Making room for a call that lacks memory, from one source after another.
 *
 * A room is open from the first room_make() until room_close(). Meanwhile the reserve is not taken
 * back. Call these with no lock held; none is held in between. */
#pragma once

#include "shim/card/card.h"
#include "shim/rules/plan.h"

/* Fill in the first three fields, and leave the rest zero. */
struct room {
    uint64_t cards; /* on which the call may need memory */
    /* It is for a library, a load, a launch or a context, and not for the job's own request. What
     * is let go for it is then kept from the job, and from the user's other processes. */
    bool rescue;
    enum caller caller; /* whose call it is */

    uint64_t open;   /* the cards on which it is */
    unsigned tried;  /* sources */
    uint64_t asking; /* the cards on which the neighbours have been asked, and which of them */
    enum reach reach;
};

/* Opens the room without making any, and returns the cards for which `is_full` holds. That is
 * called with the card locked, and just measured if the room is for a rescue. */
uint64_t room_open(struct room *room, bool (*is_full)(const struct card *));

/* Tries the sources that `need` names and that are still untried, cheapest first. It stops as soon
 * as the call is worth making again, and returns false once there is nothing left to try. */
bool room_make(struct room *room, struct need need, uint64_t cards);

/* Takes back what the call has left of the reserve, and rebalances each card. For the job's own
 * request, `keep` is as for card_rebalance(). */
void room_close(struct room *room, size_t keep);

/* What has been taken inside the driver since the first open rescue on this card began, or since
 * this was last asked, up to `at_most`. Needs the card locked, and just measured. */
size_t room_take_cost(struct card *card, size_t at_most);
