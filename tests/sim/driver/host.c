/* Pinned and registered host memory. It costs the card nothing. */
#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/memory.h"

#include <stdlib.h>
#include <utlist.h>

static struct block *registered;

struct block *host_find_registered(CUdeviceptr address)
{
    struct block *block;
    LL_FOREACH(registered, block)
        if (address - block->base < block->size)
            return block;
    return NULL;
}

static void unregister(struct block *block)
{
    LL_DELETE(registered, block);
    free(block);
}

void host_end_context(CUcontext context)
{
    struct block *block, *next;
    LL_FOREACH_SAFE(registered, block, next)
        if (block->context == context)
            unregister(block);
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    ENTER(cuMemHostAlloc, NEEDS_CONTEXT);
    REQUIRE(pointer && flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED);
    TRY(capture_forbid("cuMemHostAlloc"));
    *pointer = NULL;
    if (bytes) {
        struct block *block;
        TRY(memory_new(call.context, BLOCK_HOST, bytes, 0, &block));
        block->written = true;
        *pointer = host_pointer(block->base);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *pointer)
{
    ENTER(cuMemFreeHost, NEEDS_CONTEXT);
    if (!pointer)
        return CUDA_SUCCESS;
    struct block *block = space_find((uintptr_t)pointer);
    REQUIRE(block && block->kind == BLOCK_HOST && block->base == (uintptr_t)pointer);
    TRY(memory_before_free(block->context, "cuMemFreeHost"));
    REQUIRE(block->kind == BLOCK_HOST);
    memory_end(block);
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister_v2(void *pointer, size_t bytes, unsigned flags)
{
    ENTER(cuMemHostRegister_v2, NEEDS_CONTEXT);
    REQUIRE(pointer && bytes && flags < 2 * CU_MEMHOSTREGISTER_READ_ONLY);
    if (memory_find((uintptr_t)pointer) || memory_find((uintptr_t)pointer + bytes - 1))
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    struct block *block = sim_alloc(sizeof *block);
    *block = (struct block){.base = (uintptr_t)pointer,
                            .size = bytes,
                            .context = call.context->owner,
                            .device = call.context->device,
                            .kind = BLOCK_HOST,
                            .written = true};
    LL_PREPEND(registered, block);
    return CUDA_SUCCESS;
}

CUresult cuMemHostUnregister(void *pointer)
{
    ENTER(cuMemHostUnregister, NEEDS_CONTEXT);
    struct block *block = host_find_registered((uintptr_t)pointer);
    if (!block || block->base != (uintptr_t)pointer)
        return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
    unregister(block);
    return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *pointer, unsigned flags)
{
    ENTER(cuMemHostGetDevicePointer_v2, NEEDS_CONTEXT);
    const struct block *block = memory_find((uintptr_t)pointer);
    REQUIRE(address && !flags && block && block->kind == BLOCK_HOST);
    *address = (uintptr_t)pointer;
    return CUDA_SUCCESS;
}
