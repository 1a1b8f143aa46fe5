/* The real driver's entry points, for the calls that the shim makes on its own account.
 *
 * They are what the job would reach without the shim, so a library preloaded behind it sees these
 * calls too. The shim never loads or initialises the driver. Once the job has loaded it, it stays
 * loaded: the shim's thread and its blocks depend on it. */
#pragma once

#include <cuda.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Member, symbol, the first driver that has it (0 for all), parameters. */
#define DRIVER_FUNCTIONS(X)                                                                      \
    X(get_version, "cuDriverGetVersion", 0, int *)                                               \
    X(device_count, "cuDeviceGetCount", 0, int *)                                                \
    X(device_attribute, "cuDeviceGetAttribute", 0, int *, CUdevice_attribute, CUdevice)          \
    X(device_name, "cuDeviceGetName", 0, char *, int, CUdevice)                                  \
    X(device_uuid, "cuDeviceGetUuid", 9020, CUuuid *, CUdevice)                                  \
    X(device_slice_uuid, "cuDeviceGetUuid_v2", 11040, CUuuid *, CUdevice)                        \
    X(device_total, "cuDeviceTotalMem_v2", 0, size_t *, CUdevice)                                \
    X(primary_state, "cuDevicePrimaryCtxGetState", 0, CUdevice, unsigned *, int *)               \
    X(primary_retain, "cuDevicePrimaryCtxRetain", 0, CUcontext *, CUdevice)                      \
    X(primary_release, "cuDevicePrimaryCtxRelease", 0, CUdevice)                                 \
    X(context_current, "cuCtxGetCurrent", 0, CUcontext *)                                        \
    X(context_device, "cuCtxGetDevice", 0, CUdevice *)                                           \
    X(context_id, "cuCtxGetId", 12000, CUcontext, unsigned long long *)                          \
    X(context_push, "cuCtxPushCurrent_v2", 0, CUcontext)                                         \
    X(context_pop, "cuCtxPopCurrent_v2", 0, CUcontext *)                                         \
    X(context_wait, "cuCtxSynchronize", 0, void)                                                 \
    X(memory_info, "cuMemGetInfo_v2", 0, size_t *, size_t *)                                     \
    X(memory_alloc, "cuMemAlloc_v2", 0, CUdeviceptr *, size_t)                                   \
    X(memory_free, "cuMemFree_v2", 0, CUdeviceptr)                                               \
    X(memory_create, "cuMemCreate", 10020, CUmemGenericAllocationHandle *, size_t,               \
      const CUmemAllocationProp *, unsigned long long)                                           \
    X(memory_release, "cuMemRelease", 10020, CUmemGenericAllocationHandle)                       \
    X(pool_current, "cuDeviceGetMemPool", 11020, CUmemoryPool *, CUdevice)                       \
    X(pool_default, "cuDeviceGetDefaultMemPool", 11020, CUmemoryPool *, CUdevice)                \
    X(pool_attribute, "cuMemPoolGetAttribute", 11020, CUmemoryPool, CUmemPool_attribute, void *) \
    X(pool_trim, "cuMemPoolTrimTo", 11020, CUmemoryPool, size_t)                                 \
    X(stream_context, "cuStreamGetCtx", 9020, CUstream, CUcontext *)                             \
    X(capture_status, "cuStreamIsCapturing", 10000, CUstream, CUstreamCaptureStatus *)           \
    X(capture_mode, "cuThreadExchangeStreamCaptureMode", 10010, CUstreamCaptureMode *)

/* A function that is newer than the driver is NULL. */
struct driver {
    int version;
#define X(member, symbol, since, ...) CUresult (*member)(__VA_ARGS__);
    DRIVER_FUNCTIONS(X)
#undef X
};

/* Constant once driver_ready() has been true. */
extern struct driver driver;
extern atomic_bool driver_is_ready;

bool driver_load(void);

/* Whether the job has loaded a usable driver. Until it has, this asks the loader. */
static inline bool driver_ready(void)
{
    return atomic_load_explicit(&driver_is_ready, memory_order_acquire) || driver_load();
}

/* The slices of a MIG card each have their own. Leaves `uuid` alone if the driver gives none. */
void driver_device_uuid(CUuuid *uuid, CUdevice device);

/* Whether a call succeeds at its first or second try. For those whose failure nothing could mend
 * later: the shim's memory would leak, or the job's thread would be left changed. */
#define DRIVER_INSISTS(call) ((call) == CUDA_SUCCESS || (call) == CUDA_SUCCESS)

/* What the driver's `symbol` would be bound to without the shim, or NULL. Asks the loader. */
void *driver_symbol(const char *symbol);

/* The address that the shim is having the driver free on this thread. A second preload may send
 * that call back through a hook, where it must be told from a signal handler's. */
extern _Thread_local CUdeviceptr driver_freeing __attribute__((tls_model("initial-exec")));
