/* Graphs that allocate. The driver takes their memory at their first launch, where no hook sees it,
 * and a launch that fails cannot be repeated. So room is made ahead of it. Hold no lock. */
#pragma once

#include "shim/requests/thread.h"
#include "shim/room/room.h"

#include <cuda.h>

/* A capture has recorded an allocation. */
void graph_note_allocation(size_t bytes);

/* Whether this launch may take memory: some graph allocates, and it is this one's first. */
bool graph_launch_may_allocate(CUgraphExec graph);

/* Around a launch that may take memory. */
struct room graph_launch_begin(const struct origin *origin);
void graph_launch_end(struct room *room);
