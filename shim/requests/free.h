/* Giving device memory back. */
#pragma once

#include "shim/base/driver.h"

/* How a pointer is freed in the driver: by `now`, or else by `later` in a stream's order. */
struct freeing {
    CUresult (*now)(CUdeviceptr);
    CUresult (*later)(CUdeviceptr, CUstream);
    CUstream stream;
};

static inline CUresult free_in_driver(const struct freeing *freeing, CUdeviceptr address)
{
    driver_freeing = address;
    CUresult status =
        freeing->later ? freeing->later(address, freeing->stream) : freeing->now(address);
    driver_freeing = 0;
    return status;
}

/* cuMemFree and cuMemFreeAsync, of any pointer. Call it with no lock held. */
CUresult free_pointer(const struct freeing *freeing, CUdeviceptr address);

/* Whether a free that the shim cannot handle must be kept from the driver, and succeed. So it is
 * when a signal handler has interrupted the shim and the block may be part of an arena: the driver
 * would refuse it, or free the whole arena. */
bool free_is_left_to_exit(CUdeviceptr address);
