/* Plain cudaMalloc and cudaFree: the driver alone, or the pool when the library is preloaded. */
#include "tests/bench/allocators/allocator.h"
#include "tests/bench/bench.h"

void allocator_start(size_t room)
{
    (void)room;
}

void *allocator_alloc(size_t size)
{
    void *block;
    MUST(cudaMalloc(&block, size));
    return block;
}

void allocator_free(void *block, size_t size)
{
    (void)size;
    MUST(cudaFree(block));
}
