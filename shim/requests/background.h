/* The one background thread. It gives idle blocks back, refills a reserve when a neighbour has
 * left, sheds one so that a late-comer has its part, and keeps the report current.
 *
 * It starts when there is first such work, and stays out of the driver during capture. Call these
 * with no card locked. */
#pragma once

void background_start(void);

/* A card's blocks have begun to age, or its figures wait to be published. */
void background_wake(void);
