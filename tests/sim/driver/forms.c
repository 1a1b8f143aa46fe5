/*
 * Entry points that are another one in all but name: older and newer versions, special cases, and
 * the forms in which stream 0 is the calling thread's own. Each has its own address and count.
 */
#include "tests/sim/driver/entry.h"

#define UNUSED __attribute__((unused))

#define FORM(symbol, is_per_thread, parameters, forwarded) \
    CUresult symbol parameters                             \
    {                                                      \
        struct thread *thread = thread_self();             \
        thread->form = ENTRY_##symbol;                     \
        thread->per_thread = is_per_thread;                \
        return forwarded;                                  \
    }

#define ALIAS(symbol, parameters, forwarded) FORM(symbol, false, parameters, forwarded)

#define PER_THREAD(symbol, suffix, parameters, arguments) \
    FORM(symbol##suffix, true, parameters, symbol arguments)

#define BOTH(symbol, suffix, parameters, forwarded) \
    ALIAS(symbol, parameters, forwarded)            \
    FORM(symbol##suffix, true, parameters, forwarded)

static CUdevice device_at(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE ? location.id : CU_DEVICE_CPU;
}

/* clang-format off */
ALIAS(cuDeviceGetUuid, (CUuuid *uuid, CUdevice device), cuDeviceGetUuid_v2(uuid, device))
ALIAS(cuDevicePrimaryCtxRelease, (CUdevice device), cuDevicePrimaryCtxRelease_v2(device))
ALIAS(cuDevicePrimaryCtxReset, (CUdevice device), cuDevicePrimaryCtxReset_v2(device))
ALIAS(cuDevicePrimaryCtxSetFlags, (CUdevice device, unsigned flags),
    cuDevicePrimaryCtxSetFlags_v2(device, flags))
ALIAS(cuCtxCreate_v3, (CUcontext *context, CUexecAffinityParam *affinities UNUSED, int count UNUSED,
    unsigned flags, CUdevice device), cuCtxCreate_v2(context, flags, device))
ALIAS(cuCtxCreate_v4, (CUcontext *context, CUctxCreateParams *parameters UNUSED, unsigned flags,
    CUdevice device), cuCtxCreate_v2(context, flags, device))
ALIAS(cuCtxDestroy, (CUcontext context), cuCtxDestroy_v2(context))
ALIAS(cuCtxPushCurrent, (CUcontext context), cuCtxPushCurrent_v2(context))
ALIAS(cuCtxPopCurrent, (CUcontext *context), cuCtxPopCurrent_v2(context))
ALIAS(cuCtxGetDevice, (CUdevice *device), cuCtxGetDevice_v2(device, NULL))
ALIAS(cuCtxSynchronize, (void), cuCtxSynchronize_v2(NULL))
ALIAS(cuMemAllocHost_v2, (void **pointer, size_t bytes), cuMemHostAlloc(pointer, bytes, 0))
ALIAS(cuMemHostRegister, (void *pointer, size_t bytes, unsigned flags),
    cuMemHostRegister_v2(pointer, bytes, flags))
ALIAS(cuMemAdvise_v2, (CUdeviceptr address, size_t bytes, CUmem_advise advice, CUmemLocation
    location), cuMemAdvise(address, bytes, advice, device_at(location)))
ALIAS(cuIpcOpenMemHandle, (CUdeviceptr *address, CUipcMemHandle handle, unsigned flags),
    cuIpcOpenMemHandle_v2(address, handle, flags))
ALIAS(cuStreamCreate, (CUstream *stream, unsigned flags), cuStreamCreateWithPriority(stream, flags,
    0))
ALIAS(cuStreamDestroy, (CUstream stream), cuStreamDestroy_v2(stream))
ALIAS(cuEventDestroy, (CUevent event), cuEventDestroy_v2(event))
ALIAS(cuEventElapsedTime, (float *milliseconds, CUevent start, CUevent end),
    cuEventElapsedTime_v2(milliseconds, start, end))
ALIAS(cuGraphInstantiate, (CUgraphExec *instance, CUgraph graph, CUgraphNode *culprit, char *log,
    size_t log_size), cuGraphInstantiate_v2(instance, graph, culprit, log, log_size))
ALIAS(cuModuleLoadData, (CUmodule *module, const void *image), cuModuleLoadDataEx(module, image, 0,
    NULL, NULL))
ALIAS(cuModuleLoadFatBinary, (CUmodule *module, const void *image), cuModuleLoadDataEx(module,
    image, 0, NULL, NULL))
ALIAS(cuLinkCreate, (unsigned count, CUjit_option *options, void **values, CUlinkState *linker),
    cuLinkCreate_v2(count, options, values, linker))
ALIAS(cuLinkAddData, (CUlinkState linker, CUjitInputType type, void *data, size_t size, const char
    *name, unsigned count, CUjit_option *options, void **values), cuLinkAddData_v2(linker, type,
    data, size, name, count, options, values))
ALIAS(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int *blocks, CUfunction function, int threads,
    size_t shared), cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, function, threads,
    shared, 0))

BOTH(cuStreamWriteValue32, _ptsz, (CUstream stream, CUdeviceptr to, cuuint32_t value, unsigned
    flags), cuStreamWriteValue32_v2(stream, to, value, flags))
BOTH(cuMemPrefetchAsync_v2, _ptsz, (CUdeviceptr address, size_t bytes, CUmemLocation location,
    unsigned flags UNUSED, CUstream stream), cuMemPrefetchAsync(address, bytes, device_at(location),
    stream))
BOTH(cuMemcpyPeer, _ptds, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext
    from_context, size_t bytes), cuMemcpyPeerAsync(to, to_context, from, from_context, bytes, NULL))
BOTH(cuEventRecord, _ptsz, (CUevent event, CUstream stream), cuEventRecordWithFlags(event, stream,
    0))
BOTH(cuStreamBeginCapture, _ptsz, (CUstream stream), cuStreamBeginCapture_v2(stream,
    CU_STREAM_CAPTURE_MODE_GLOBAL))
BOTH(cuStreamIsCapturing, _ptsz, (CUstream stream, CUstreamCaptureStatus *status),
    cuStreamGetCaptureInfo_v3(stream, status, NULL, NULL, NULL, NULL, NULL))
BOTH(cuStreamGetCaptureInfo, _ptsz, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t
    *id), cuStreamGetCaptureInfo_v3(stream, status, id, NULL, NULL, NULL, NULL))
BOTH(cuStreamGetCaptureInfo_v2, _ptsz, (CUstream stream, CUstreamCaptureStatus *status, cuuint64_t
    *id, CUgraph *graph, const CUgraphNode **after, size_t *count),
    cuStreamGetCaptureInfo_v3(stream, status, id, graph, after, NULL, count))
BOTH(cuLaunchCooperativeKernel, _ptsz, (CUfunction function, unsigned grid_x, unsigned grid_y,
    unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, CUstream
    stream, void **each), cuLaunchKernel(function, grid_x, grid_y, grid_z, block_x, block_y,
    block_z, shared, stream, each, NULL))

PER_THREAD(cuStreamBeginCapture_v2, _ptsz, (CUstream stream, CUstreamCaptureMode mode), (stream,
    mode))
PER_THREAD(cuStreamBeginCaptureToGraph, _ptsz, (CUstream stream, CUgraph graph, const CUgraphNode
    *after, const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode), (stream, graph,
    after, edges, count, mode))
PER_THREAD(cuStreamEndCapture, _ptsz, (CUstream stream, CUgraph *result), (stream, result))
PER_THREAD(cuStreamGetCaptureInfo_v3, _ptsz, (CUstream stream, CUstreamCaptureStatus *status,
    cuuint64_t *id, CUgraph *graph, const CUgraphNode **after, const CUgraphEdgeData **edges, size_t
    *count), (stream, status, id, graph, after, edges, count))
PER_THREAD(cuMemcpyPeerAsync, _ptsz, (CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
    CUcontext from_context, size_t bytes, CUstream stream), (to, to_context, from, from_context,
    bytes, stream))
PER_THREAD(cuStreamWriteValue32_v2, _ptsz, (CUstream stream, CUdeviceptr to, cuuint32_t value,
    unsigned flags), (stream, to, value, flags))
PER_THREAD(cuMemcpy, _ptds, (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from, bytes))
PER_THREAD(cuMemcpyAsync, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream),
    (to, from, bytes, stream))
PER_THREAD(cuMemcpyHtoD_v2, _ptds, (CUdeviceptr to, const void *from, size_t bytes), (to, from,
    bytes))
PER_THREAD(cuMemcpyHtoDAsync_v2, _ptsz, (CUdeviceptr to, const void *from, size_t bytes, CUstream
    stream), (to, from, bytes, stream))
PER_THREAD(cuMemcpyDtoH_v2, _ptds, (void *to, CUdeviceptr from, size_t bytes), (to, from, bytes))
PER_THREAD(cuMemcpyDtoHAsync_v2, _ptsz, (void *to, CUdeviceptr from, size_t bytes, CUstream stream),
    (to, from, bytes, stream))
PER_THREAD(cuMemcpyDtoD_v2, _ptds, (CUdeviceptr to, CUdeviceptr from, size_t bytes), (to, from,
    bytes))
PER_THREAD(cuMemcpyDtoDAsync_v2, _ptsz, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream
    stream), (to, from, bytes, stream))
PER_THREAD(cuMemsetD8_v2, _ptds, (CUdeviceptr to, unsigned char value, size_t count), (to, value,
    count))
PER_THREAD(cuMemsetD8Async, _ptsz, (CUdeviceptr to, unsigned char value, size_t count, CUstream
    stream), (to, value, count, stream))
PER_THREAD(cuMemsetD16_v2, _ptds, (CUdeviceptr to, unsigned short value, size_t count), (to, value,
    count))
PER_THREAD(cuMemsetD16Async, _ptsz, (CUdeviceptr to, unsigned short value, size_t count, CUstream
    stream), (to, value, count, stream))
PER_THREAD(cuMemsetD32_v2, _ptds, (CUdeviceptr to, unsigned value, size_t count), (to, value,
    count))
PER_THREAD(cuMemsetD32Async, _ptsz, (CUdeviceptr to, unsigned value, size_t count, CUstream stream),
    (to, value, count, stream))
PER_THREAD(cuGraphInstantiateWithParams, _ptsz, (CUgraphExec *instance, CUgraph graph,
    CUDA_GRAPH_INSTANTIATE_PARAMS *parameters), (instance, graph, parameters))
PER_THREAD(cuGraphUpload, _ptsz, (CUgraphExec instance, CUstream stream), (instance, stream))
PER_THREAD(cuGraphLaunch, _ptsz, (CUgraphExec instance, CUstream stream), (instance, stream))
PER_THREAD(cuLaunchKernel, _ptsz, (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned
    grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared, CUstream stream,
    void **each, void **extra), (function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
    shared, stream, each, extra))
PER_THREAD(cuLaunchKernelEx, _ptsz, (const CUlaunchConfig *shape, CUfunction function, void **each,
    void **extra), (shape, function, each, extra))
PER_THREAD(cuLaunchHostFunc, _ptsz, (CUstream stream, CUhostFn function, void *data), (stream,
    function, data))
PER_THREAD(cuMemPrefetchAsync, _ptsz, (CUdeviceptr address, size_t bytes, CUdevice device, CUstream
    stream), (address, bytes, device, stream))
PER_THREAD(cuMemAllocAsync, _ptsz, (CUdeviceptr *address, size_t bytes, CUstream stream), (address,
    bytes, stream))
PER_THREAD(cuMemAllocFromPoolAsync, _ptsz, (CUdeviceptr *address, size_t bytes, CUmemoryPool pool,
    CUstream stream), (address, bytes, pool, stream))
PER_THREAD(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream), (address, stream))
PER_THREAD(cuStreamGetCtx_v2, _ptsz, (CUstream stream, CUcontext *context, CUgreenCtx *green),
    (stream, context, green))
PER_THREAD(cuStreamQuery, _ptsz, (CUstream stream), (stream))
PER_THREAD(cuStreamSynchronize, _ptsz, (CUstream stream), (stream))
PER_THREAD(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream stream, unsigned flags), (event,
    stream, flags))
PER_THREAD(cuStreamWaitEvent, _ptsz, (CUstream stream, CUevent event, unsigned flags), (stream,
    event, flags))
PER_THREAD(cuStreamGetFlags, _ptsz, (CUstream stream, unsigned *value), (stream, value))
PER_THREAD(cuStreamGetPriority, _ptsz, (CUstream stream, int *value), (stream, value))
PER_THREAD(cuStreamGetId, _ptsz, (CUstream stream, unsigned long long *value), (stream, value))
PER_THREAD(cuStreamGetCtx, _ptsz, (CUstream stream, CUcontext *value), (stream, value))
PER_THREAD(cuStreamGetDevice, _ptsz, (CUstream stream, CUdevice *value), (stream, value))
/* clang-format on */
