/* Hooks on linear memory: plain, pitched, managed, and cuMemCreate's. Arguments that the driver
 * would reject go straight to it, so that the job gets exactly its answer. */
#include "shim/base/log.h"
#include "shim/hooks/kinds.h"
#include "shim/requests/block.h"
#include "shim/requests/free.h"
#include "shim/requests/lifetime.h"
#include "shim/requests/mappings.h"
#include "shim/room/python.h"

CUresult on_alloc(CUresult (*real)(CUdeviceptr *, size_t), const struct call *call,
                  CUdeviceptr *address, size_t size)
{
    this_thread.reached = true;
    if (!address || !size)
        return real(address, size);
    struct origin origin = origin_of_driver_call(call);
    CUresult status = block_alloc(real, &origin, address, size);
    log_trace("%s(%zu) for %s: status %d, %#llx", call->name, size, library_name(origin.library),
              status, status == CUDA_SUCCESS ? *address : 0);
    return status;
}

CUresult on_free(CUresult (*real)(CUdeviceptr), const struct call *call, CUdeviceptr address)
{
    if (!address)
        return real(address);
    CUresult status = free_pointer(&(struct freeing){.now = real}, address);
    log_trace("%s(%#llx): status %d", call->name, address, status);
    return status;
}

int on_runtime_alloc(int (*real)(void **, size_t), const struct call *call, void **pointer,
                     size_t size)
{
    this_thread.reached = false;
    int status = on_behalf(real, call, pointer, size);
    if (!this_thread.reached && status == 0 && size && process.state == PROCESS_ACTIVE)
        log_warn_once(
            "cudaMalloc is bypassing the shim: it reached the driver without passing the "
            "hooks, so no memory is kept for cuDNN and its kin. Run `cuheadroom doctor`.");
    return status;
}

/* The memory is the job's, though NCCL's code takes it. */
int on_nccl_alloc(int (*real)(void **, size_t), const struct call *call, void **pointer,
                  size_t size)
{
    if (process.state == PROCESS_ACTIVE) {
        this_thread.inside++;
        lifetime_collectives();
        this_thread.inside--;
    }
    return on_behalf(real, call, pointer, size);
}

CUresult on_alloc_managed(CUresult (*real)(CUdeviceptr *, size_t, unsigned),
                          const struct call *call, CUdeviceptr *address, size_t size,
                          unsigned flags)
{
    (void)call;
    this_thread.reached = true;
    CUresult status = real(address, size, flags);
    if (status == CUDA_SUCCESS)
        alloc_note_managed();
    return status;
}

struct pitched {
    struct allocation allocation;
    CUresult (*real)(CUdeviceptr *, size_t *, size_t, size_t, unsigned);
    CUdeviceptr *address;
    size_t *pitch;
    size_t width, height;
    unsigned element;
};

static CUresult attempt_pitched(struct allocation *allocation)
{
    const struct pitched *p = (struct pitched *)allocation;
    CUresult status = p->real(p->address, p->pitch, p->width, p->height, p->element);
    if (status == CUDA_SUCCESS) {
        allocation->key = holding_key(HOLDING_POINTER, *p->address);
        allocation->bytes = pool_round(*p->pitch * p->height);
    }
    return status;
}

CUresult on_alloc_pitch(CUresult (*real)(CUdeviceptr *, size_t *, size_t, size_t, unsigned),
                        const struct call *call, CUdeviceptr *address, size_t *pitch, size_t width,
                        size_t height, unsigned element)
{
    size_t row = (width + POOL_ALIGNMENT - 1) / POOL_ALIGNMENT * POOL_ALIGNMENT;
    size_t size;
    if (!address || !pitch || __builtin_mul_overflow(row, height, &size) || !size ||
        (element != 4 && element != 8 && element != 16))
        return real(address, pitch, width, height, element);
    struct pitched pitched = {
        allocation_of(call, size, attempt_pitched), real, address, pitch, width, height, element,
    };
    return alloc_unpooled(&pitched.allocation);
}

struct physical {
    struct allocation allocation;
    CUresult (*real)(CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *,
                     unsigned long long);
    CUmemGenericAllocationHandle *handle;
    const CUmemAllocationProp *properties;
};

static CUresult attempt_physical(struct allocation *allocation)
{
    const struct physical *p = (struct physical *)allocation;
    CUresult status = p->real(p->handle, allocation->asked, p->properties, 0);
    if (status == CUDA_SUCCESS)
        allocation->key = holding_key(HOLDING_PHYSICAL, *p->handle);
    return status;
}

CUresult on_create(CUresult (*real)(CUmemGenericAllocationHandle *, size_t,
                                    const CUmemAllocationProp *, unsigned long long),
                   const struct call *call, CUmemGenericAllocationHandle *handle, size_t size,
                   const CUmemAllocationProp *properties, unsigned long long flags)
{
    this_thread.reached = true;
    if (!handle || !size || size % BUDGET_GRAIN || flags || !properties ||
        device_at(&properties->location) < 0)
        return real(handle, size, properties, flags);
    struct physical physical = {allocation_of(call, size, attempt_physical), real, handle,
                                properties};
    physical.allocation.device = device_at(&properties->location);
    return alloc_unpooled(&physical.allocation);
}

CUresult on_retain(CUresult (*real)(CUmemGenericAllocationHandle *, void *),
                   const struct call *call, CUmemGenericAllocationHandle *handle, void *address)
{
    (void)call;
    CUresult status = real(handle, address);
    if (status == CUDA_SUCCESS)
        tracking_retain(tracking_find(holding_key(HOLDING_PHYSICAL, *handle)));
    return status;
}

CUresult on_map(CUresult (*real)(CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle,
                                 unsigned long long),
                const struct call *call, CUdeviceptr address, size_t size, size_t offset,
                CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    CUresult mapped = on_repeatable(real, call, address, size, offset, handle, flags);
    probe_note_success(&this_thread.probes);
    if (mapped == CUDA_SUCCESS)
        mappings_add(tracking_find(holding_key(HOLDING_PHYSICAL, handle)), address, size);
    return mapped;
}

CUresult on_unmap(CUresult (*real)(CUdeviceptr, size_t), const struct call *call,
                  CUdeviceptr address, size_t size)
{
    (void)call;
    python_before_unmap();
    struct mapping *taken = mappings_take(address, size);
    CUresult status = real(address, size);
    mappings_finish(taken, status == CUDA_SUCCESS);
    return status;
}

int on_destructor(int (*real)(void *), const struct call *call, void *handle)
{
    (void)call;
    if (process.state != PROCESS_ACTIVE)
        return real(handle);
    this_thread.inside++;
    struct tracked tracked = tracking_find(holding_key(HOLDING_HANDLE, (uintptr_t)handle));
    this_thread.inside--;
    int status = real(handle);
    this_thread.inside++;
    if (status == 0)
        tracking_drop(tracked);
    this_thread.inside--;
    return status;
}
