/* Giving device memory back. */
#pragma once

#include <cuda.h>

/* How a pointer is freed in the driver: by `now`, or else by `later` in a stream's order. */
struct freeing {
    CUresult (*now)(CUdeviceptr);
    CUresult (*later)(CUdeviceptr, CUstream);
    CUstream stream;
};

static inline CUresult free_in_driver(const struct freeing *freeing, CUdeviceptr address)
{
    return freeing->later ? freeing->later(address, freeing->stream) : freeing->now(address);
}

/* cuMemFree and cuMemFreeAsync, of any pointer. Call it with no lock held. */
CUresult free_pointer(const struct freeing *freeing, CUdeviceptr address);
