/* A runtime whose allocations do not pass through the driver's public entry points for them, as a
 * future one's might not. It hands out pinned host memory, which a card can use too. */
#include <cuda_runtime_api.h>

__attribute__((visibility("default"))) cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    return cudaHostAlloc(devPtr, size, cudaHostAllocMapped);
}
