/* Hooks on the driver's stream-ordered pools, and on the graphs that may draw on them. */
#include "shim/requests/stream_ordered.h"
#include "shim/hooks/kinds.h"
#include "shim/requests/free.h"
#include "shim/requests/graph.h"

struct ordered_call {
    struct ordered_allocation ordered;
    CUresult (*from_current)(CUdeviceptr *, size_t, CUstream);
    CUresult (*from_pool)(CUdeviceptr *, size_t, CUmemoryPool, CUstream);
};

static CUresult attempt_ordered(struct allocation *allocation)
{
    const struct ordered_call *call = (struct ordered_call *)allocation;
    const struct ordered_allocation *o = &call->ordered;
    return call->from_current ? call->from_current(o->address, allocation->asked, o->stream)
                              : call->from_pool(o->address, allocation->asked, o->pool, o->stream);
}

CUresult on_alloc_async(CUresult (*real)(CUdeviceptr *, size_t, CUstream), const struct call *call,
                        CUdeviceptr *address, size_t size, CUstream stream)
{
    this_thread.reached = true;
    if (!address || !size)
        return real(address, size, stream);
    struct ordered_call ordered = {
        {allocation_of(call, size, attempt_ordered), address, NULL, stream, NULL},
        .from_current = real,
    };
    return stream_ordered_alloc(&ordered.ordered);
}

CUresult on_alloc_from_pool(CUresult (*real)(CUdeviceptr *, size_t, CUmemoryPool, CUstream),
                            const struct call *call, CUdeviceptr *address, size_t size,
                            CUmemoryPool pool, CUstream stream)
{
    this_thread.reached = true;
    if (!address || !size || !pool)
        return real(address, size, pool, stream);
    struct ordered_call ordered = {
        {allocation_of(call, size, attempt_ordered), address, pool, stream, NULL},
        .from_pool = real,
    };
    return stream_ordered_alloc(&ordered.ordered);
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
    else
        stream_ordered_pool_made(*pool, device_at(&properties->location));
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
    struct pool_ending ending = stream_ordered_pool_ending(pool);
    CUresult status = real(pool);
    stream_ordered_pool_ended(ending, status == CUDA_SUCCESS);
    return status;
}

/* Part of a graph may have run when its launch fails, so that is never repeated. */
CUresult on_graph_launch(CUresult (*real)(CUgraphExec, CUstream), const struct call *call,
                         CUgraphExec graph, CUstream stream)
{
    activity_note_work();
    if (!graph_launch_may_allocate(graph))
        return real(graph, stream);
    struct guard guard = guard_enter();
    struct origin origin = origin_of_driver_call(call);
    struct room room = graph_launch_begin(&origin);
    CUresult status = real(graph, stream);
    graph_launch_end(&room);
    guard_leave(guard);
    return status;
}
