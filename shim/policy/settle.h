/* Bringing what the shim holds on a card into line with its budget. Every change ends here.
 *
 * Functions that take a context or a card need the card locked, and may unlock. `current` is the
 * thread's context. */
#pragma once

#include "shim/policy/card.h"

/* Gives the card's idle blocks back to the driver, except during capture. Says whether it did. */
bool settle_evict(struct card *card, enum pool_evict which);

/* Whether this is a card on which the reserve is really allocated. */
bool settle_holds(const struct card *card);

/* Whether the reserve may grow now. */
bool settle_may_hold(const struct card *card);

/* Decides whether idle blocks are kept, refills or sheds the reserve, and publishes the figures.
 * The card must have been measured since it last changed. */
void settle(struct context *current);

/* The same, but holds `held` bytes where the budget leaves a choice, not what is held now. */
void settle_at(struct context *current, size_t held);

/* Measures, then settles. Does without a context of the card's if it must. */
void settle_afresh(struct card *card);

/* Unlocks a card that has been settled, and does what had to wait until no lock was held. */
void settle_leave(struct card *card);

/* Something has happened that forbids keeping idle blocks: waits, on every card, for the calls
 * of the shim's that are in flight, and gives the blocks back. No card may be locked. */
void settle_quiet(bool may_free);

/* From now on, work of other contexts or processes may use the job's memory. A real free waits for
 * that work, so a cached block could be reused too early, and a late free could stall a collective.
 * No card may be locked. */
void settle_peers(void);

/* Settles every card. No lock may be held. */
void settle_all(void);
