/* A runtime whose allocations do not pass through the driver's public entry points for them, as a
 * future one's might not. It hands out managed memory, which no budget counts. */
#include <cuda_runtime_api.h>

__attribute__((visibility("default"))) cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    return cudaMallocManaged(devPtr, size, cudaMemAttachGlobal);
}
