/* Hooks on the driver's stream-ordered pools. */
#include "shim/requests/stream_ordered.h"
#include "shim/hooks/kinds.h"
#include "shim/requests/free.h"

struct ordered_call {
    struct allocation allocation;
    CUresult (*from_current)(CUdeviceptr *, size_t, CUstream);
    CUresult (*from_pool)(CUdeviceptr *, size_t, CUmemoryPool, CUstream);
    CUdeviceptr *address;
    CUmemoryPool pool;
    CUstream stream;
};

static CUresult attempt_ordered(struct allocation *allocation)
{
    const struct ordered_call *o = (struct ordered_call *)allocation;
    return o->from_current ? o->from_current(o->address, allocation->asked, o->stream)
                           : o->from_pool(o->address, allocation->asked, o->pool, o->stream);
}

CUresult on_alloc_async(CUresult (*real)(CUdeviceptr *, size_t, CUstream), const struct call *call,
                        CUdeviceptr *address, size_t size, CUstream stream)
{
    this_thread.reached = true;
    if (!address || !size)
        return real(address, size, stream);
    struct ordered_call ordered = {
        allocation_of(call, size, attempt_ordered), real, NULL, address, NULL, stream,
    };
    return stream_ordered_alloc(&ordered.allocation, NULL, stream);
}

CUresult on_alloc_from_pool(CUresult (*real)(CUdeviceptr *, size_t, CUmemoryPool, CUstream),
                            const struct call *call, CUdeviceptr *address, size_t size,
                            CUmemoryPool pool, CUstream stream)
{
    this_thread.reached = true;
    if (!address || !size || !pool)
        return real(address, size, pool, stream);
    struct ordered_call ordered = {
        allocation_of(call, size, attempt_ordered), NULL, real, address, pool, stream,
    };
    return stream_ordered_alloc(&ordered.allocation, pool, stream);
}

CUresult on_free_async(CUresult (*real)(CUdeviceptr, CUstream), const struct call *call,
                       CUdeviceptr address, CUstream stream)
{
    (void)call;
    if (!address)
        return real(address, stream);
    return free_pointer(&(struct freeing){.later = real, .stream = stream}, address);
}

CUresult on_pool_create(CUresult (*real)(CUmemoryPool *, const CUmemPoolProps *),
                        const struct call *call, CUmemoryPool *pool,
                        const CUmemPoolProps *properties)
{
    (void)call;
    CUresult status = real(pool, properties);
    if (status != CUDA_SUCCESS)
        return status;
    if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED)
        alloc_note_managed();
    else if (properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        stream_ordered_pool_made(*pool, properties->location.id);
    return status;
}

CUresult on_pool_trim(CUresult (*real)(CUmemoryPool, size_t), const struct call *call,
                      CUmemoryPool pool, size_t keep)
{
    (void)call;
    CUresult status = real(pool, keep);
    stream_ordered_pool_shrunk();
    return status;
}

CUresult on_pool_destroy(CUresult (*real)(CUmemoryPool), const struct call *call, CUmemoryPool pool)
{
    (void)call;
    stream_ordered_pool_ending(pool);
    CUresult status = real(pool);
    stream_ordered_pool_shrunk();
    return status;
}
