/* RMM's pool resource over cudaMalloc, on the default stream, with all its memory up front. */
#include "tests/bench/allocators/allocator.h"
#include "tests/bench/bench.h"

#include <rmm/mr/cuda_memory_resource.hpp>
#include <rmm/mr/pool_memory_resource.hpp>

/*
 * librmm.so embeds NVIDIA's runtime, which cannot start on the simulator. The pool itself is in the
 * headers; these are its only calls that would reach that copy of the runtime.
 */

rmm::cuda_device_id rmm::get_current_cuda_device()
{
    int device;
    MUST(cudaGetDevice(&device));
    return cuda_device_id{device};
}

int rmm::get_num_cuda_devices()
{
    int count;
    MUST(cudaGetDeviceCount(&count));
    return count;
}

void rmm::cuda_stream_view::synchronize() const
{
    MUST(cudaStreamSynchronize(value()));
}

using upstream = rmm::mr::cuda_memory_resource;
static rmm::mr::pool_memory_resource<upstream> *pool;

void allocator_start(size_t room)
{
    size_t size = rmm::align_up(room, rmm::CUDA_ALLOCATION_ALIGNMENT);
    pool = new rmm::mr::pool_memory_resource<upstream>(new upstream, size);
}

void *allocator_alloc(size_t size)
{
    return pool->allocate(rmm::cuda_stream_view{}, size);
}

void allocator_free(void *block, size_t size)
{
    pool->deallocate(rmm::cuda_stream_view{}, block, size);
}
