/*
 * Stream-ordered allocation. A pool keeps what it has reserved until a synchronisation finds it
 * above its threshold, or another allocation needs the room.
 */
#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/device.h"
#include "tests/sim/driver/memory.h"

#include <utlist.h>

/* Pools grow and shrink by this much, as the real ones do. */
#define POOL_STEP (32 * MIB)

struct CUmemPoolHandle_st {
    struct object object;
    CUdevice device;
    bool on_host, destroyed;
    size_t reserved, used, reserved_high, used_high, threshold;
    int reuse[CU_MEMPOOL_ATTR_RELEASE_THRESHOLD]; /* the policies are stored, and have no effect */
    CUmemoryPool next;
};

static CUmemoryPool pools;
static struct device_pools {
    CUmemoryPool usual, current, for_graphs;
} devices[MAX_CARDS];

atomic_bool ordered_over_threshold;

static CUmemoryPool pool_new(CUdevice device)
{
    CUmemoryPool pool = object_new(OBJECT_POOL, sizeof *pool, NULL, 0);
    pool->device = device;
    for (int policy = 0; policy < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD; policy++)
        pool->reuse[policy] = 1;
    LL_PREPEND(pools, pool);
    return pool;
}

static struct device_pools *pools_of(CUdevice device)
{
    if (!devices[device].usual) {
        devices[device].usual = devices[device].current = pool_new(device);
        devices[device].for_graphs = pool_new(device);
    }
    return &devices[device];
}

static CUresult pool_check(CUmemoryPool pool)
{
    REQUIRE(object_check(pool, OBJECT_POOL) == CUDA_SUCCESS && !pool->destroyed);
    return CUDA_SUCCESS;
}

static void trim(CUmemoryPool pool, size_t keep)
{
    keep = smaller(round_up(larger(keep, pool->used), POOL_STEP), pool->reserved);
    if (!pool->on_host)
        device_give(pool->device, pool->reserved - keep);
    pool->reserved = keep;
}

void ordered_synchronized(void)
{
    if (!ordered_over_threshold)
        return;
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        trim(pool, pool->threshold);
    ordered_over_threshold = false;
}

void ordered_trim_all(CUdevice device)
{
    for (CUmemoryPool pool = pools; pool; pool = pool->next)
        if (pool->device == device && !pool->on_host)
            trim(pool, 0);
}

/* A destroyed pool stays until its last block is freed. */
static void settle(CUmemoryPool pool)
{
    if (pool->destroyed && !pool->used) {
        trim(pool, 0);
        LL_DELETE(pools, pool);
        object_destroy(pool);
    } else if (pool->reserved > pool->threshold) {
        ordered_over_threshold = true;
    }
}

void ordered_end(struct block *block)
{
    block->pool->used -= block->cost;
    settle(block->pool);
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream)
{
    REQUIRE(address);
    if (!bytes) {
        *address = 0;
        return CUDA_SUCCESS;
    }
    if (capture_of(stream))
        pool = pools_of(pool->device)->for_graphs;
    struct block *block = space_take(BLOCK_ORDERED, bytes);
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    block->pool = pool;
    block->device = pool->device;
    block->cost = round_up(bytes, 512);

    /* Counted first, so that making room does not trim this very pool. */
    pool->used += block->cost;
    size_t growth = larger(round_up(pool->used, POOL_STEP), pool->reserved) - pool->reserved;
    if (!pool->on_host && device_take(pool->device, growth) != CUDA_SUCCESS) {
        memory_end(block);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    pool->reserved += growth;
    pool->reserved_high = larger(pool->reserved_high, pool->reserved);
    pool->used_high = larger(pool->used_high, pool->used);
    *address = block->base;
    return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream)
{
    ENTER(cuMemAllocAsync, NEEDS_LOCK);
    TRY(stream_for_work(call.context, &stream));
    return allocate(address, bytes, pools_of(stream->object.context->device)->current, stream);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
                                 CUstream stream)
{
    ENTER(cuMemAllocFromPoolAsync, NEEDS_LOCK);
    TRY(stream_for_work(call.context, &stream));
    TRY(pool_check(pool));
    return allocate(address, bytes, pool, stream);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream)
{
    ENTER(cuMemFreeAsync, NEEDS_LOCK);
    TRY(stream_for_work(call.context, &stream));
    if (!address)
        return CUDA_SUCCESS;
    struct block *block = space_find(address);
    REQUIRE(block && block->base == address && !block->freeing);
    REQUIRE(block->kind == BLOCK_ORDERED || block->kind == BLOCK_DEVICE);
    if (capture_of(stream))
        REQUIRE(block->kind == BLOCK_ORDERED && block->pool == devices[block->device].for_graphs);
    block->freeing = true;
    work_submit(stream, &(struct work){.kind = WORK_FREE, .to = address, .bytes = 1});
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER(cuDeviceGetDefaultMemPool, NEEDS_LOCK);
    REQUIRE(pool);
    TRY(device_check(device));
    *pool = pools_of(device)->usual;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device)
{
    ENTER(cuDeviceGetMemPool, NEEDS_LOCK);
    REQUIRE(pool);
    TRY(device_check(device));
    *pool = pools_of(device)->current;
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool)
{
    ENTER(cuDeviceSetMemPool, NEEDS_LOCK);
    TRY(device_check(device));
    TRY(pool_check(pool));
    REQUIRE(pool->device == device && !pool->on_host);
    pools_of(device)->current = pool;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    ENTER(cuMemPoolCreate, NEEDS_LOCK);
    REQUIRE(pool && properties && properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    REQUIRE(properties->location.type != CU_MEM_LOCATION_TYPE_INVALID);
    bool on_host = properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE;
    CUdevice device = on_host ? 0 : properties->location.id;
    TRY(device_check(device));
    *pool = pool_new(device);
    (*pool)->on_host = on_host;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolDestroy(CUmemoryPool pool)
{
    ENTER(cuMemPoolDestroy, NEEDS_LOCK);
    TRY(pool_check(pool));
    struct device_pools *device = pools_of(pool->device);
    REQUIRE(pool != device->usual);
    if (pool == device->current)
        device->current = device->usual;
    pool->destroyed = true;
    settle(pool);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep)
{
    ENTER(cuMemPoolTrimTo, NEEDS_LOCK);
    TRY(pool_check(pool));
    TRY(capture_forbid("cuMemPoolTrimTo"));
    trim(pool, keep);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER(cuMemPoolGetAttribute, NEEDS_LOCK);
    TRY(pool_check(pool));
    TRY(capture_forbid("cuMemPoolGetAttribute"));
    REQUIRE(value && attribute > 0 && attribute <= CU_MEMPOOL_ATTR_USED_MEM_HIGH);
    const cuuint64_t sizes[] = {
        [CU_MEMPOOL_ATTR_RELEASE_THRESHOLD] = pool->threshold,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = pool->reserved,
        [CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] = pool->reserved_high,
        [CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = pool->used,
        [CU_MEMPOOL_ATTR_USED_MEM_HIGH] = pool->used_high,
    };
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        *(int *)value = pool->reuse[attribute];
    else
        *(cuuint64_t *)value = sizes[attribute];
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    ENTER(cuMemPoolSetAttribute, NEEDS_LOCK);
    TRY(pool_check(pool));
    TRY(capture_forbid("cuMemPoolSetAttribute"));
    REQUIRE(value && attribute > 0);
    if (attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->reuse[attribute] = *(int *)value;
    else if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD)
        pool->threshold = *(cuuint64_t *)value;
    else if (attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH)
        pool->reserved_high = pool->reserved;
    else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH)
        pool->used_high = pool->used;
    else
        return CUDA_ERROR_INVALID_VALUE;
    settle(pool);
    return CUDA_SUCCESS;
}

/* Every device can use a pool's memory already. */
CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *wishes, size_t count)
{
    ENTER(cuMemPoolSetAccess, NEEDS_LOCK);
    REQUIRE(wishes || !count);
    return pool_check(pool);
}

CUresult cuDeviceGetGraphMemAttribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    ENTER(cuDeviceGetGraphMemAttribute, NEEDS_LOCK);
    TRY(device_check(device));
    REQUIRE(value && attribute <= CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH);
    CUmemoryPool pool = pools_of(device)->for_graphs;
    const cuuint64_t sizes[] = {pool->used, pool->used_high, pool->reserved, pool->reserved_high};
    *(cuuint64_t *)value = sizes[attribute];
    return CUDA_SUCCESS;
}

CUresult cuDeviceGraphMemTrim(CUdevice device)
{
    ENTER(cuDeviceGraphMemTrim, NEEDS_LOCK);
    TRY(device_check(device));
    trim(pools_of(device)->for_graphs, 0);
    return CUDA_SUCCESS;
}
