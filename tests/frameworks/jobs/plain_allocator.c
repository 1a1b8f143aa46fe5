/* A pluggable allocator for PyTorch, with no cache: each tensor is one cudaMalloc. */
#include <cuda_runtime_api.h>

#pragma GCC visibility push(default)
void *plain_malloc(size_t bytes, int device, cudaStream_t stream);
void plain_free(void *memory, size_t bytes, int device, cudaStream_t stream);
#pragma GCC visibility pop

void *plain_malloc(size_t bytes, int device, cudaStream_t stream)
{
    (void)device, (void)stream;
    void *memory = NULL;
    if (cudaMalloc(&memory, bytes) != cudaSuccess)
        cudaGetLastError(); /* Or PyTorch would find it after its next kernel. */
    return memory;
}

void plain_free(void *memory, size_t bytes, int device, cudaStream_t stream)
{
    (void)bytes, (void)device, (void)stream;
    cudaFree(memory);
}
