/* The one background thread. It gives idle blocks back, refills a reserve when a neighbour has
 * left, sheds one so that a late-comer has its part, and keeps the report current.
 *
 * It starts when there is first such work, blocks all signals, and stays out of the driver during
 * capture and once exit has begun. Call these with no card locked. */
#pragma once

#include <stdbool.h>

void keeper_start(void);

/* A card has begun `ticking`. */
void keeper_hurry(void);

/* Waits, for a moment at most, until the thread has left the driver for good. */
void keeper_stop(void);

/* Whether the thread could not be started. Needs no lock. */
bool keeper_is_missing(void);
