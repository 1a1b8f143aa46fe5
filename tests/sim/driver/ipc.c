/* Exporting memory. The importer maps the exporter's bytes through its descriptor in /proc. */
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utlist.h>

enum { TICKET_MAGIC = 0x51b0e300 };

/* The contents of a CUipcMemHandle. It has no padding, so that two can be compared as bytes. */
struct ticket {
    uint64_t magic, serial, offset, size;
    int pid, file;
};
_Static_assert(sizeof(struct ticket) <= sizeof(CUipcMemHandle), "a ticket fits in a handle");

struct import {
    struct ticket ticket;
    struct block *block;
    unsigned references;
    struct import *next;
};

static struct import *imports;

/* An interior pointer names the whole allocation, with no hint of where in it the pointer was. */
CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    ENTER(cuIpcGetMemHandle, NEEDS_CONTEXT);
    struct block *block = space_find(address);
    REQUIRE(handle && block && block->kind == BLOCK_DEVICE);
    size_t offset;
    int file = space_share(block, &offset);
    struct ticket ticket = {TICKET_MAGIC, block->serial, offset, block->size, getpid(), file};
    memset(handle, 0, sizeof *handle);
    memcpy(handle, &ticket, sizeof ticket);
    return CUDA_SUCCESS;
}

static CUresult import_new(CUcontext context, const struct ticket *ticket, struct import **result)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket->pid, ticket->file);
    int file = open(path, O_RDWR | O_CLOEXEC);
    if (file < 0)
        return CUDA_ERROR_INVALID_HANDLE;
    size_t inset = ticket->offset % space_page();
    struct block *block;
    CUresult status = memory_new(context, BLOCK_IMPORTED,
                                 round_up(inset + ticket->size, space_page()), 0, &block);
    if (status == CUDA_SUCCESS) {
        space_back(block->base, block->size, file, ticket->offset - inset);
        block->base += inset;
        block->size = ticket->size;
        block->written = true;
        *result = block->import = sim_alloc(sizeof **result);
        **result = (struct import){.ticket = *ticket, .block = block};
        LL_PREPEND(imports, *result);
    }
    close(file);
    return status;
}

CUresult cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    ENTER(cuIpcOpenMemHandle_v2, NEEDS_CONTEXT);
    struct ticket ticket;
    memcpy(&ticket, &handle, sizeof ticket);
    REQUIRE(address && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS && ticket.magic == TICKET_MAGIC);
    if (ticket.pid == getpid())
        return CUDA_ERROR_INVALID_CONTEXT;
    struct import *import = imports;
    while (import && (memcmp(&import->ticket, &ticket, sizeof ticket) != 0 ||
                      import->block->context != call.context->owner))
        import = import->next;
    if (!import)
        TRY(import_new(call.context, &ticket, &import));
    import->references++;
    *address = import->block->base;
    return CUDA_SUCCESS;
}

void ipc_end(struct block *block)
{
    size_t inset = block->base % space_page();
    space_back(block->base - inset, round_up(inset + block->size, space_page()), -1, 0);
    LL_DELETE(imports, block->import);
    free(block->import);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address)
{
    ENTER(cuIpcCloseMemHandle, NEEDS_CONTEXT);
    struct block *block = space_find(address);
    REQUIRE(block && block->kind == BLOCK_IMPORTED && block->base == address);
    if (--block->import->references == 0)
        memory_end(block);
    return CUDA_SUCCESS;
}

/* The descriptor is good only for closing. */
CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t size,
                                       CUmemRangeHandleType type, unsigned long long flags)
{
    ENTER(cuMemGetHandleForAddressRange, NEEDS_CONTEXT);
    const struct block *block = space_find(address);
    REQUIRE(handle && type == CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD && flags <= 1);
    REQUIRE(size && size % space_page() == 0 && address % space_page() == 0);
    REQUIRE(block && (block->kind == BLOCK_DEVICE || block->kind == BLOCK_RESERVED));
    REQUIRE(size <= round_up(block->base + block->size, space_page()) - address);
    *(int *)handle = space_new_file();
    return *(int *)handle < 0 ? CUDA_ERROR_OPERATING_SYSTEM : CUDA_SUCCESS;
}

/* PyTorch insists that these two exist. Sharing what cuMemCreate made is not modelled. */

CUresult cuMemExportToShareableHandle(void *shared, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags)
{
    ENTER(cuMemExportToShareableHandle, NEEDS_INIT);
    REQUIRE(shared && handle && type && !flags);
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *shared,
                                        CUmemAllocationHandleType type)
{
    ENTER(cuMemImportFromShareableHandle, NEEDS_INIT);
    REQUIRE(handle && shared && type);
    return CUDA_ERROR_NOT_SUPPORTED;
}
