/* Hooks on the lives of contexts and captures. */
#include "shim/hooks/kinds.h"
#include "shim/requests/lifetime.h"

CUresult on_init(CUresult (*real)(unsigned), const struct call *call, unsigned flags)
{
    (void)call;
    CUresult status = real(flags);
    if (status == CUDA_SUCCESS)
        process.has_initialised = true;
    return status;
}

CUresult on_peer_access(CUresult (*real)(CUcontext, unsigned), const struct call *call,
                        CUcontext peer, unsigned flags)
{
    (void)call;
    CUresult status = real(peer, flags);
    /* The thread that enabled it may not have got this far yet, and this one may use it at once. */
    if (status == CUDA_SUCCESS || status == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED)
        lifetime_peer_access(peer);
    return status;
}

CUresult on_green_context(CUresult (*real)(void **, void *, CUdevice, unsigned),
                          const struct call *call, void **context, void *resources, CUdevice device,
                          unsigned flags)
{
    (void)call;
    CUresult status = real(context, resources, device, flags);
    if (status == CUDA_SUCCESS)
        lifetime_green_context();
    return status;
}

CUresult on_context_destroy(CUresult (*real)(CUcontext), const struct call *call, CUcontext context)
{
    (void)call;
    struct ending ending = ending_of_context(context);
    CUresult status = real(context);
    ending_finish(ending, status == CUDA_SUCCESS);
    return status;
}

CUresult on_context_detach(CUresult (*real)(CUcontext), const struct call *call, CUcontext context)
{
    (void)call;
    struct ending ending = ending_of_context(context);
    CUresult status = real(context);
    ending_finish(ending, status == CUDA_SUCCESS && ending_was_last_detach(ending));
    return status;
}

CUresult on_primary_release(CUresult (*real)(CUdevice), const struct call *call, CUdevice device)
{
    (void)call;
    struct ending ending = ending_of_primary(device);
    CUresult status = real(device);
    ending_finish(ending, status == CUDA_SUCCESS && ending_was_last_release(ending));
    return status;
}

CUresult on_primary_reset(CUresult (*real)(CUdevice), const struct call *call, CUdevice device)
{
    (void)call;
    struct ending ending = ending_of_primary(device);
    CUresult status = real(device);
    ending_finish(ending, status == CUDA_SUCCESS);
    return status;
}

CUresult on_stream_destroy(CUresult (*real)(CUstream), const struct call *call, CUstream stream)
{
    (void)call;
    uint64_t mark = capture_mark();
    CUresult status = real(stream);
    if (status == CUDA_SUCCESS)
        capture_stream_gone(mark, stream);
    return status;
}

CUresult on_capture_end(CUresult (*real)(CUstream, CUgraph *), const struct call *call,
                        CUstream stream, CUgraph *graph)
{
    (void)call;
    uint64_t mark = capture_mark();
    CUresult status = real(stream, graph);
    capture_check(mark, stream, status);
    return status;
}
