/* The driver's stream-ordered pool, told to keep what it has, as NVIDIA advises for speed. */
#include "tests/bench/allocators/allocator.h"
#include "tests/bench/bench.h"

#include <stdint.h>

void allocator_start(size_t room)
{
    int device;
    cudaMemPool_t pool;
    uint64_t threshold = room;
    MUST(cudaGetDevice(&device));
    MUST(cudaDeviceGetDefaultMemPool(&pool, device));
    MUST(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
}

void *allocator_alloc(size_t size)
{
    void *block;
    MUST(cudaMallocAsync(&block, size, NULL));
    return block;
}

void allocator_free(void *block, size_t size)
{
    (void)size;
    MUST(cudaFreeAsync(block, NULL));
}
