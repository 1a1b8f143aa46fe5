/* Memory from the driver's stream-ordered pools. Call these with no lock held. */
#pragma once

#include "shim/requests/alloc.h"

/* From `pool`; NULL is the device's current one. */
CUresult stream_ordered_alloc(struct allocation *allocation, CUmemoryPool pool, CUstream stream);

/* The job has made a pool on a device, or is about to destroy or has trimmed one. */
void stream_ordered_pool_made(CUmemoryPool pool, CUdevice device);
void stream_ordered_pool_ending(CUmemoryPool pool);
void stream_ordered_pool_shrunk(void);
