/* The toolkit's caching allocator, with a bin for each power of two and no cap on its cache. */
#include "tests/bench/allocators/allocator.h"
#include "tests/bench/bench.h"

#include <cub/util_allocator.cuh>

static cub::CachingDeviceAllocator *cache;

void allocator_start(size_t)
{
    const unsigned growth = 2, smallest_power = 9, largest_power = 30;
    cache = new cub::CachingDeviceAllocator(growth, smallest_power, largest_power);
}

void *allocator_alloc(size_t size)
{
    void *block;
    MUST(cache->DeviceAllocate(&block, size));
    return block;
}

void allocator_free(void *block, size_t)
{
    MUST(cache->DeviceFree(block));
}
