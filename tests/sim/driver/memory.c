/* Plain device memory, and the life of a block of any kind. */
#include "tests/sim/driver/memory.h"

#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/cards.h"
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/device.h"

enum { SMALL_UNIT = 512 };

static atomic_int collectives;

void cusim_collective_begin(void)
{
    collectives++;
}

void cusim_collective_end(void)
{
    collectives--;
}

size_t memory_rounded(size_t bytes)
{
    return round_up(bytes, bytes <= MIB ? SMALL_UNIT : GRANULE);
}

CUresult memory_new(CUcontext context, enum block_kind kind, size_t bytes, size_t cost,
                    struct block **block)
{
    TRY(device_take(context->device, cost));
    *block = space_take(kind, bytes);
    if (!*block) {
        device_give(context->device, cost);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    (*block)->context = context->owner;
    (*block)->device = context->device;
    (*block)->cost = cost;
    return CUDA_SUCCESS;
}

void memory_end(struct block *block)
{
    if (block->kind == BLOCK_MANAGED)
        managed_move(block, 0, CU_DEVICE_CPU);
    else if (block->kind == BLOCK_ORDERED)
        ordered_end(block);
    else if (block->kind == BLOCK_IMPORTED)
        ipc_end(block);
    else
        device_give(block->device, block->cost);
    space_give(block);
}

static void end_if_owned(struct block *block, CUcontext context)
{
    if (block->context == context)
        memory_end(block);
}

void memory_end_context(CUcontext context)
{
    space_each(end_if_owned, context);
    host_end_context(context);
}

CUresult memory_before_free(CUcontext owner, const char *name)
{
    TRY(capture_forbid(name));
    if (collectives)
        sim_violation("%s was called while a collective was in flight", name);
    if (config.free_waits)
        work_wait_to_free(owner);
    return CUDA_SUCCESS;
}

struct block *memory_find(CUdeviceptr address)
{
    struct block *block = space_find(address);
    return block ? block : host_find_registered(address);
}

struct block *memory_range(CUdeviceptr address, size_t bytes)
{
    struct block *block = memory_find(address);
    if (!block || bytes > block->base + block->size - address)
        return NULL;
    return block->kind != BLOCK_RESERVED || vmm_is_accessible(block, address, bytes) ? block : NULL;
}

bool memory_is_reachable(const struct block *block, CUcontext context)
{
    return block->kind != BLOCK_DEVICE || block->context == context->owner ||
           context->owner->peers & 1U << block->device;
}

static CUresult allocate(CUcontext context, CUdeviceptr *address, size_t bytes, const char *name)
{
    REQUIRE(address && bytes);
    TRY(capture_forbid(name));
    struct block *block;
    TRY(memory_new(context, BLOCK_DEVICE, bytes, memory_rounded(bytes), &block));
    *address = block->base;
    return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    ENTER(cuMemAlloc_v2, NEEDS_CONTEXT);
    return allocate(call.context, address, bytes, "cuMemAlloc");
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                            unsigned element)
{
    ENTER(cuMemAllocPitch_v2, NEEDS_CONTEXT);
    REQUIRE(pitch && (element == 4 || element == 8 || element == 16));
    size_t row = round_up(width, SMALL_UNIT), bytes;
    if (__builtin_mul_overflow(row, height, &bytes))
        return CUDA_ERROR_OUT_OF_MEMORY;
    TRY(allocate(call.context, address, bytes, "cuMemAllocPitch"));
    *pitch = row;
    return CUDA_SUCCESS;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER(cuMemFree_v2, NEEDS_CONTEXT);
    if (!address)
        return CUDA_SUCCESS;
    struct block *block = space_find(address);
    REQUIRE(block && block->base == address && !block->freeing);
    if (block->kind != BLOCK_ORDERED) {
        REQUIRE(block->kind == BLOCK_DEVICE || block->kind == BLOCK_MANAGED);
        uint64_t serial = block->serial;
        TRY(memory_before_free(block->context, "cuMemFree"));
        REQUIRE(block->kind != BLOCK_NONE && block->serial == serial && !block->freeing);
    }
    memory_end(block);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total)
{
    ENTER(cuMemGetInfo_v2, NEEDS_CONTEXT);
    int card = device_card(call.context->device);
    if (free)
        *free = cards_free(card);
    if (total)
        *total = config.total[card];
    return CUDA_SUCCESS;
}

/* The 32-bit forms keep the plain names, and work in no context that can still be made. */

CUresult cuMemAlloc(CUdeviceptr_v1 *address, unsigned bytes)
{
    ENTER(cuMemAlloc, NEEDS_INIT);
    REQUIRE(address && bytes);
    return CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuMemFree(CUdeviceptr_v1 address)
{
    ENTER(cuMemFree, NEEDS_INIT);
    return address ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuMemGetInfo(unsigned *free, unsigned *total)
{
    ENTER(cuMemGetInfo, NEEDS_INIT);
    REQUIRE(free || total);
    return CUDA_ERROR_INVALID_CONTEXT;
}
