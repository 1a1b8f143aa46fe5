"""Fills the card through NVIDIA's cuda-bindings, by the allocator named, then makes a handle."""

import sys

import handles
from cuda.bindings import driver

GRANULE = 2 << 20


def checked(answer):
    status, *results = answer
    if status != driver.CUresult.CUDA_SUCCESS:
        sys.exit(status.name)
    return results[0] if len(results) == 1 else results


def physical(size):
    properties = driver.CUmemAllocationProp()
    properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    return driver.cuMemCreate(size, properties, 0)


def main():
    allocate = {
        "cuMemAlloc": driver.cuMemAlloc,
        "cuMemAllocAsync": lambda size: driver.cuMemAllocAsync(size, 0),
        "cuMemCreate": physical,
    }[sys.argv[1]]
    checked(driver.cuInit(0))
    checked(driver.cuCtxSetCurrent(checked(driver.cuDevicePrimaryCtxRetain(0))))
    for size in (512 * GRANULE, 16 * GRANULE, GRANULE):
        while allocate(size)[0] == driver.CUresult.CUDA_SUCCESS:
            pass
    handles.cudnn()
    print("finished")


if __name__ == "__main__":
    main()
