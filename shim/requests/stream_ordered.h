/* Memory from the driver's stream-ordered pools. Call these with no lock held. */
#pragma once

#include "shim/requests/alloc.h"

/* Embed it first in a struct that has the real function. */
struct ordered_allocation {
    struct allocation allocation;
    CUdeviceptr *address;
    CUmemoryPool pool; /* NULL for the current one of the stream's device */
    CUstream stream;
    CUmemoryPool source; /* which that was; leave it NULL */
};

CUresult stream_ordered_alloc(struct ordered_allocation *ordered);

/* The job has made a pool on a device, or has trimmed one. */
void stream_ordered_pool_made(CUmemoryPool pool, CUdevice device);
void stream_ordered_pool_shrunk(void);

/* Around cuMemPoolDestroy. */
struct pool_ending {
    struct card *card;
    struct ordered_pool *pool;
};
struct pool_ending stream_ordered_pool_ending(CUmemoryPool handle);
void stream_ordered_pool_ended(struct pool_ending ending, bool destroyed);
