/* Asking PyTorch and CuPy how much of their memory is in use. */
#pragma once

#include "shim/card/card.h"

/* Asks each one that has a cache on the card, and leaves the answers in its history. This takes the
 * GIL on another thread, so it is only for a report or a failure. It waits half a second at most
 * for each. Hold no lock, and do not be inside a request of the job's: its allocator is locked. */
void caches_measure(struct card *card);
