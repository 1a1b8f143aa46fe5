/* The inside of the stand-in CUDA runtime.
 *
 * It reaches the driver as NVIDIA's does: one dlopen, one dlsym, then cuGetProcAddress for each
 * name at the version that introduced it. Each copy in a process (the shared library, and the
 * archive embedded in a job or a library) has its own bindings and its own last error. */
#pragma once

#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <cuda.h>

/* For the entry points that only compilers call, which no public header declares. */
#define RUNTIME_EXPORT __attribute__((visibility("default")))

/* clang-format off */
#define RUNTIME_ENTRIES(X) \
    X(cuInit, 2000) X(cuDriverGetVersion, 2020) X(cuGetProcAddress, 12000) \
    X(cuDeviceGetCount, 2000) X(cuDeviceGetName, 2000) X(cuDeviceGetUuid, 11040) \
    X(cuDeviceTotalMem, 3020) X(cuDeviceGetAttribute, 2000) X(cuDeviceGetPCIBusId, 4010) \
    X(cuDeviceCanAccessPeer, 4000) X(cuCtxEnablePeerAccess, 4000) X(cuCtxDisablePeerAccess, 4000) \
    X(cuDevicePrimaryCtxRetain, 7000) X(cuDevicePrimaryCtxRelease, 7000) \
    X(cuDevicePrimaryCtxReset, 7000) \
    X(cuCtxGetCurrent, 4000) X(cuCtxSetCurrent, 4000) X(cuCtxGetDevice, 2000) \
    X(cuCtxGetApiVersion, 3020) X(cuCtxGetId, 12000) X(cuCtxSynchronize, 2000) \
    X(cuCtxGetStreamPriorityRange, 5050) \
    X(cuMemGetInfo, 3020) X(cuMemAlloc, 3020) X(cuMemFree, 3020) X(cuMemAllocPitch, 3020) \
    X(cuMemAllocManaged, 6000) X(cuArray3DCreate, 3020) X(cuArrayDestroy, 2000) \
    X(cuMemHostAlloc, 2020) X(cuMemFreeHost, 2000) X(cuMemHostRegister, 6050) \
    X(cuMemHostUnregister, 4000) X(cuPointerGetAttribute, 4000) \
    X(cuIpcGetMemHandle, 4010) X(cuIpcOpenMemHandle, 11000) X(cuIpcCloseMemHandle, 4010) \
    X(cuDeviceGetDefaultMemPool, 11020) X(cuMemPoolGetAttribute, 11020) \
    X(cuMemPoolSetAttribute, 11020) X(cuMemPoolTrimTo, 11020) \
    X(cuStreamCreateWithPriority, 5050) X(cuStreamDestroy, 4000) \
    X(cuThreadExchangeStreamCaptureMode, 10010) \
    X(cuEventCreate, 2000) X(cuEventDestroy, 4000) X(cuEventQuery, 2000) \
    X(cuEventSynchronize, 2000) X(cuEventElapsedTime, 2000) \
    X(cuGraphInstantiateWithFlags, 11040) X(cuGraphGetNodes, 10000) X(cuGraphDestroy, 10000) \
    X(cuGraphExecDestroy, 10000) \
    X(cuModuleLoadData, 2000) X(cuModuleGetFunction, 2000) X(cuFuncGetAttribute, 2020) \
    X(cuFuncSetAttribute, 9000) X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, 7000) \
    /* These have a per-thread form, which is no older than version 7000. */ \
    X(cuMemcpy, 7000) X(cuMemcpyAsync, 7000) X(cuMemsetD8, 7000) X(cuMemsetD8Async, 7000) \
    X(cuMemAllocAsync, 11020) X(cuMemAllocFromPoolAsync, 11020) X(cuMemFreeAsync, 11020) \
    X(cuStreamQuery, 7000) X(cuStreamSynchronize, 7000) X(cuStreamWaitEvent, 7000) \
    X(cuStreamGetPriority, 7000) X(cuEventRecord, 7000) \
    X(cuStreamBeginCapture, 10010) X(cuStreamEndCapture, 10000) X(cuStreamIsCapturing, 10000) \
    X(cuStreamGetCaptureInfo, 12030) X(cuGraphLaunch, 10000) \
    X(cuLaunchKernel, 7000) X(cuLaunchKernelEx, 11060) X(cuLaunchCooperativeKernel, 9000) \
    X(cuLaunchHostFunc, 10000)
/* clang-format on */

enum runtime_entry {
#define X(name, version) ENTRY_##name,
    RUNTIME_ENTRIES(X)
#undef X
        ENTRY_COUNT
};

/* The driver's answers, for the legacy and the per-thread default stream. One that the driver
 * lacks answers CUDA_ERROR_NOT_SUPPORTED. Written once, by runtime_start. */
extern void *runtime_entries[2][ENTRY_COUNT];

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define RUNTIME_FORM 1
#else
#define RUNTIME_FORM 0
#endif

#define DRIVER(name) ((__typeof__(&(name)))runtime_entries[RUNTIME_FORM][ENTRY_##name])

/* Binds and initialises the driver, once. Makes no context. */
CUresult runtime_start(void);

/* Starts, and sees that a context is current: the thread's own, or else its device's primary. */
CUresult runtime_enter(void);

/* Tells the current context from every other, and from itself before a reset where the driver is
 * new enough to. */
unsigned long long runtime_context_id(void);

/* A name that the driver exports and the runtime has no entry for, or NULL. */
void *runtime_driver_symbol(const char *name);

/* The runtime's status for the driver's. A failure becomes the thread's last error. */
cudaError_t runtime_status(CUresult result);

/* The driver's function for what a program passes as a kernel: the address of one that nvcc
 * registered, loaded now if this context has not used it yet, or else a driver handle. */
CUresult runtime_function(const void *kernel, CUfunction *function);

/* Makes `address` stand for the kernel `name` in `image`, as nvcc's constructors do. */
void runtime_register(const void *image, const void *address, const char *name);

/* Most of the runtime is one of these two around a driver call. */
#define STARTED(call) runtime_status(runtime_start() ?: (call))
#define IN_CONTEXT(call) runtime_status(runtime_enter() ?: (call))
