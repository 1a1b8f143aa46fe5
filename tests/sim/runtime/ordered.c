/* The calls that are ordered by a stream. Each also has a per-thread form: ordered_per_thread.c
 * compiles this file again, and the toolkit's headers rename the functions. */
#include "tests/sim/runtime/runtime.h"

cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t stream)
{
    return IN_CONTEXT(DRIVER(cuMemAllocAsync)((CUdeviceptr *)pointer, bytes, stream));
}

cudaError_t cudaMallocFromPoolAsync(void **pointer, size_t bytes, cudaMemPool_t pool,
                                    cudaStream_t stream)
{
    return IN_CONTEXT(DRIVER(cuMemAllocFromPoolAsync)((CUdeviceptr *)pointer, bytes, pool, stream));
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream)
{
    return IN_CONTEXT(pointer ? DRIVER(cuMemFreeAsync)((CUdeviceptr)pointer, stream)
                              : CUDA_SUCCESS);
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    (void)kind; /* Addressing is unified, so the pointers tell. */
    return IN_CONTEXT(DRIVER(cuMemcpy)((CUdeviceptr)to, (CUdeviceptr)from, bytes));
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    (void)kind;
    return IN_CONTEXT(DRIVER(cuMemcpyAsync)((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream));
}

cudaError_t cudaMemset(void *pointer, int value, size_t bytes)
{
    return IN_CONTEXT(DRIVER(cuMemsetD8)((CUdeviceptr)pointer, (unsigned char)value, bytes));
}

cudaError_t cudaMemsetAsync(void *pointer, int value, size_t bytes, cudaStream_t stream)
{
    return IN_CONTEXT(
        DRIVER(cuMemsetD8Async)((CUdeviceptr)pointer, (unsigned char)value, bytes, stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    return IN_CONTEXT(DRIVER(cuStreamQuery)(stream));
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    return IN_CONTEXT(DRIVER(cuStreamSynchronize)(stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
    return IN_CONTEXT(DRIVER(cuStreamWaitEvent)(stream, event, flags));
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int *priority)
{
    return IN_CONTEXT(DRIVER(cuStreamGetPriority)(stream, priority));
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    return IN_CONTEXT(DRIVER(cuEventRecord)(event, stream));
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags)
{
    return IN_CONTEXT(flags == cudaEventRecordDefault ? DRIVER(cuEventRecord)(event, stream)
                                                      : CUDA_ERROR_NOT_SUPPORTED);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    return IN_CONTEXT(DRIVER(cuStreamBeginCapture)(stream, (CUstreamCaptureMode)mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *graph)
{
    return IN_CONTEXT(DRIVER(cuStreamEndCapture)(stream, graph));
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, enum cudaStreamCaptureStatus *status)
{
    return IN_CONTEXT(DRIVER(cuStreamIsCapturing)(stream, (CUstreamCaptureStatus *)status));
}

/* The entry is bound at the version that added the edges, which older headers do not declare. */
static CUresult capture_info(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                             unsigned long long *id, cudaGraph_t *graph,
                             const cudaGraphNode_t **nodes, const void *edges, size_t *count)
{
    __typeof__(&capture_info) get =
        (__typeof__(&capture_info))(void *)DRIVER(cuStreamGetCaptureInfo);
    return get(stream, status, id, graph, nodes, edges, count);
}

#if CUDART_VERSION >= 13000
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **nodes, const cudaGraphEdgeData **edges,
                                     size_t *count)
{
    return IN_CONTEXT(capture_info(stream, status, id, graph, nodes, edges, count));
}
#else
cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **nodes, size_t *count)
{
    return IN_CONTEXT(capture_info(stream, status, id, graph, nodes, NULL, count));
}
#endif

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream)
{
    return IN_CONTEXT(DRIVER(cuGraphLaunch)(executable, stream));
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void *argument)
{
    return IN_CONTEXT(DRIVER(cuLaunchHostFunc)(stream, function, argument));
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared, cudaStream_t stream)
{
    CUfunction function;
    return IN_CONTEXT(runtime_function(kernel, &function)
                          ?: DRIVER(cuLaunchKernel)(function, grid.x, grid.y, grid.z, block.x,
                                                    block.y, block.z, (unsigned)shared, stream,
                                                    arguments, NULL));
}

cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared, cudaStream_t stream)
{
    CUfunction function;
    return IN_CONTEXT(
        runtime_function(kernel, &function)
            ?: DRIVER(cuLaunchCooperativeKernel)(function, grid.x, grid.y, grid.z, block.x, block.y,
                                                 block.z, (unsigned)shared, stream, arguments));
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *launch, const void *kernel,
                                void **arguments)
{
    if (!launch)
        return runtime_status(CUDA_ERROR_INVALID_VALUE);
    CUfunction function;
    CUlaunchConfig same = {
        .gridDimX = launch->gridDim.x,
        .gridDimY = launch->gridDim.y,
        .gridDimZ = launch->gridDim.z,
        .blockDimX = launch->blockDim.x,
        .blockDimY = launch->blockDim.y,
        .blockDimZ = launch->blockDim.z,
        .sharedMemBytes = (unsigned)launch->dynamicSmemBytes,
        .hStream = launch->stream,
        .attrs = (CUlaunchAttribute *)launch->attrs,
        .numAttrs = launch->numAttrs,
    };
    return IN_CONTEXT(runtime_function(kernel, &function)
                          ?: DRIVER(cuLaunchKernelEx)(&same, function, arguments, NULL));
}
