/* Taking device memory, in each of the ways that the driver offers. A library's request may use
 * the reserve; the job's is budgeted, and pooled if it is a plain cuMemAlloc.
 *
 * Call these with no lock held. Where the shim cannot do its part, the driver simply answers. */
#pragma once

#include "shim/policy/holdings.h"
#include "shim/policy/process.h"

#include <cuda.h>

/* A call of the driver that takes memory. Embed it first in a struct that has the arguments. */
struct allocation {
    struct origin origin;
    size_t asked; /* the size as the caller gave it */
    size_t bytes; /* what it will take from the card */
    CUdevice device;
    /* Makes the call. It may be made more than once. On success it sets `key`, unless the memory is
     * not the shim's to follow, and corrects `bytes` if that was an estimate. */
    CUresult (*attempt)(struct allocation *allocation);
    struct holding_key key;

    /* For admit(). */
    bool optional; /* the shim's own idea, so a refusal is not the job's */
    size_t keep;
};

/* cuMemAlloc, of at least one byte. */
CUresult allocate_block(CUresult (*real)(CUdeviceptr *, size_t), const struct origin *origin,
                        CUdeviceptr *address, size_t size);

/* Memory that is counted under its key until it is released, and never pooled. */
CUresult allocate_unpooled(struct allocation *allocation);

/* From a stream-ordered pool; NULL is the device's current one. */
CUresult allocate_ordered(struct allocation *allocation, CUmemoryPool pool, CUstream stream);

/* The job has made a stream-ordered pool on a device, or is about to destroy or has trimmed one. */
void allocate_pool_made(CUmemoryPool pool, CUdevice device);
void allocate_pool_ending(CUmemoryPool pool);
void allocate_pool_shrunk(void);
