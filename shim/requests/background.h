/* The one background thread. It gives idle blocks back, refills a reserve when a neighbour has
 * left, sheds one so that a late-comer has its part, and keeps the report current.
 *
 * It starts when there is first such work, blocks all signals, and stays out of the driver during
 * capture and once exit has begun. Call these with no card locked. */
#pragma once

void background_start(void);

/* A card's blocks have begun to age. */
void background_wake(void);

/* Waits, for a moment at most, until the thread has left the driver for good. */
void background_stop(void);
