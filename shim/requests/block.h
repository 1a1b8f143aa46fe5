/* cuMemAlloc: from the pool if it can be, else from the arena, else a new whole block. */
#pragma once

#include "shim/requests/alloc.h"

struct block_allocation {
    struct allocation allocation;
    CUresult (*real)(CUdeviceptr *, size_t);
    CUdeviceptr *address;
    size_t size; /* what the driver is asked for */
};

/* Of at least one byte. Call it with no lock held. */
CUresult block_alloc(CUresult (*real)(CUdeviceptr *, size_t), const struct origin *origin,
                     CUdeviceptr *address, size_t size);
