/* The end of every request that has changed a card. */
#pragma once

#include "shim/card/card.h"

/* Does what had to wait until no lock was held: starts or wakes the shim's threads, and tells of
 * a budget that has just started. */
void request_finish(struct card *card);

/* The same for a set of cards. */
void request_finish_on(uint64_t cards);
