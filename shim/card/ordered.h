/* The driver's stream-ordered pools that a process uses on one card. What they have reserved
 * counts as the job's. All of these need the card locked. */
#pragma once

#include "shim/card/card.h"

bool ordered_has(const struct card *card, CUmemoryPool pool);
void ordered_add(struct card *card, CUmemoryPool pool);
void ordered_remove(struct card *card, CUmemoryPool pool);

/* Starts counting the pool that a request names, or with NULL the device's current one, and returns
 * it. NULL if it is not this card's. */
CUmemoryPool ordered_follow(struct card *card, CUmemoryPool named);

/* Asks the pools what they have reserved, and says whether that changed. */
bool ordered_measure(struct card *card);

/* How much of `size` bytes `pool` cannot serve without growing. */
size_t ordered_shortfall(CUmemoryPool pool, size_t size);

/* Gives back what the pools do not use, as the driver does when a real card is full. */
void ordered_trim(const struct card *card);
