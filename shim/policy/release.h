/* Giving device memory back. But for the last two, call these with no lock held. */
#pragma once

#include "shim/policy/card.h"

/* How a pointer is freed in the driver: by `now`, or else by `later` in a stream's order. */
struct freeing {
    CUresult (*now)(CUdeviceptr);
    CUresult (*later)(CUdeviceptr, CUstream);
    CUstream stream;
};

/* cuMemFree and cuMemFreeAsync, of any pointer. */
CUresult release_pointer(const struct freeing *freeing, CUdeviceptr address);

/* Waits for the device, and frees the sub-blocks whose free could not wait. Says whether there were
 * any. The context's card is locked; may unlock. */
bool release_reclaim(struct context *context);

/* Waits for the context's work, if that is possible now. Its card is locked; may unlock. */
void release_wait(struct context *context);
