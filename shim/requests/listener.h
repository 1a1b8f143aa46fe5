/* A thread for each card on which the process keeps memory, which lets go when a neighbour asks.
 * The background thread could not do this: it may be waiting for a kernel. */
#pragma once

#include "shim/card/card.h"

/* Starts the card's listener, if it needs one and has none. Call it with no lock held. */
void listener_start(struct card *card);
