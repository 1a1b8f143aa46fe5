/* The pools' idle blocks: whether any are kept, and giving them back. */
#pragma once

#include "shim/card/gate.h"

/* ---- With the card locked ---- */

/* Tells the card's pools whether they may keep freed blocks now, and returns that. */
bool idle_follow_gate(struct card *card);

/* Call it before a block may become idle or deferred. If it is true, call request_finish(). */
bool idle_first_block(struct card *card);
static inline bool idle_start_aging(struct card *card)
{
    return !card->aging.active && idle_first_block(card);
}

/* ---- With no lock held. Each says whether any memory went; measure afterwards. ---- */

bool idle_evict(struct card *card, enum pool_evict which, enum gate_work work);

/* Keeps the context's pool within its cap, once it has grown by `size`. */
bool idle_evict_excess(struct context *context, size_t size);

/* Gives back the blocks that have lingered. For the background thread, every POOL_TICK_MS. */
bool idle_age(struct card *card);

/* Waits for the device, and frees the sub-blocks whose free could not wait. */
bool idle_reclaim(struct context *context);
bool idle_reclaim_all(struct card *card, enum gate_work work);
