/* All that differs when CUHEADROOM_ARENA is set: the job's blocks are then cut from slabs, and the
 * driver knows nothing of them. */
#pragma once

#include "shim/requests/block.h"
#include "shim/requests/free.h"

/* Serves a request that the slabs have just missed, by taking the first slab or growing by another.
 * False if there is no arena, or it would have to pass the offer: the request is then for a whole
 * block, which may be lent or refused. No lock may be held. */
bool arena_serve(struct context *context, const struct block_allocation *block);

/* The driver cannot be asked to free a sub-block, so the shim goes to any length to wait as it
 * would. Returns CANNOT_WAIT if the free must be deferred, and any other error if it must fail. No
 * lock may be held. */
CUresult arena_wait(struct context *owner, const struct freeing *freeing, CUdeviceptr address);

/* What the job is told is free. It must be granted in one request: from the card, or else from the
 * arena. Needs the card locked. */
size_t arena_shown_free(const struct context *context, const struct treatment *caller);
