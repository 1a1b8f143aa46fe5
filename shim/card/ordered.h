/* The driver's stream-ordered pools that a process uses on one card. What they have reserved counts
 * as the job's. A pool's blocks outlive both the pool and a reset, after which the driver cannot be
 * asked, so they are counted as well. All of these need the card locked. */
#pragma once

#include "shim/card/card.h"

/* NULL if the pool is not known to be this card's. */
struct ordered_pool *ordered_find(const struct card *card, CUmemoryPool handle);

/* Starts counting a pool that the job has made. */
void ordered_add(struct card *card, CUmemoryPool handle);

/* Starts counting the pool that a request names, or with NULL the device's current one. NULL if it
 * is not this card's. */
struct ordered_pool *ordered_follow(struct card *card, CUmemoryPool named);

/* The card's last context has ended. No pool is asked about again until the job uses it. */
void ordered_suspend(struct card *card);

/* Asks the pools what they have reserved, and says whether that changed. */
bool ordered_measure(struct card *card);

/* How much of `size` bytes `pool` cannot serve without growing. */
size_t ordered_shortfall(const struct ordered_pool *pool, size_t size);

/* Gives back what the pools do not use, as the driver does when a real card is full. */
void ordered_trim(const struct card *card);

/* What all the pools have of the card, and whether any could give some back. */
size_t ordered_bytes(const struct card *card);
bool ordered_can_yield(const struct card *card);
