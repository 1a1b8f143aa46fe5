/* Managed memory. A block's `cost` is how much of it is on its `device` now. */
#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/cards.h"
#include "tests/sim/driver/device.h"
#include "tests/sim/driver/memory.h"

#include <utlist.h>

/* On each device: the blocks with pages there, the one to evict first at the head. */
static struct {
    struct block *blocks;
    size_t bytes;
} resident[MAX_CARDS];

void managed_evict(CUdevice device)
{
    if (!resident[device].bytes)
        return;
    size_t fits = cards_set_evictable(device_card(device), resident[device].bytes);
    while (resident[device].bytes > fits) {
        struct block *block = resident[device].blocks;
        size_t evicted = smaller(block->cost, resident[device].bytes - fits);
        resident[device].bytes -= evicted;
        block->cost -= evicted;
        if (!block->cost)
            resident[device].blocks = block->next;
    }
}

void managed_move(struct block *block, size_t bytes, CUdevice device)
{
    /* Which pages are resident is not tracked, so ranges that are moved in turn add up. */
    size_t stays = device == block->device ? block->cost : 0;
    if (block->cost) {
        LL_DELETE(resident[block->device].blocks, block);
        resident[block->device].bytes -= block->cost;
        cards_set_evictable(device_card(block->device), resident[block->device].bytes);
        block->cost = 0;
    }
    if (device == CU_DEVICE_CPU)
        return;
    block->device = device;
    block->cost = smaller(stays + round_up(larger(bytes, 1), GRANULE), memory_rounded(block->size));
    LL_APPEND(resident[device].blocks, block);
    resident[device].bytes += block->cost;
    managed_evict(device);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned flags)
{
    ENTER(cuMemAllocManaged, NEEDS_CONTEXT);
    REQUIRE(address && bytes && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
    TRY(capture_forbid("cuMemAllocManaged"));
    struct block *block;
    TRY(memory_new(call.context, BLOCK_MANAGED, bytes, 0, &block));
    block->written = true;
    *address = block->base;
    return CUDA_SUCCESS;
}

CUresult cuMemPrefetchAsync(CUdeviceptr address, size_t bytes, CUdevice device, CUstream stream)
{
    ENTER(cuMemPrefetchAsync, NEEDS_LOCK);
    TRY(stream_resolve(call.context, &stream));
    struct block *block = memory_range(address, bytes);
    REQUIRE(block && block->kind == BLOCK_MANAGED);
    if (device != CU_DEVICE_CPU)
        TRY(device_check(device));
    managed_move(block, bytes, device);
    return CUDA_SUCCESS;
}

/* Advice is checked, then ignored. */
CUresult cuMemAdvise(CUdeviceptr address, size_t bytes, CUmem_advise advice, CUdevice device)
{
    ENTER(cuMemAdvise, NEEDS_CONTEXT);
    const struct block *block = memory_range(address, bytes);
    REQUIRE(block && block->kind == BLOCK_MANAGED && advice <= CU_MEM_ADVISE_UNSET_ACCESSED_BY);
    return device == CU_DEVICE_CPU ? CUDA_SUCCESS : device_check(device);
}
