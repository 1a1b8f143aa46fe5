/* The sources of room, one to a file. Each is called with no lock held, does what it can for one
 * card, and says whether the call is now worth making again. */
#pragma once

#include "shim/room/room.h"

typedef bool source_function(struct card *card, struct room *room, const struct need *need);

source_function source_pool;
source_function source_reserve;
source_function source_caches;
source_function source_neighbours;
