/* Devices, and their primary contexts, which are made at the first call that needs one. */
#include "tests/sim/runtime/runtime.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>

enum { MAX_DEVICES = 64 };

/* The primary contexts that this copy of the runtime has retained. */
static CUcontext primaries[MAX_DEVICES];
static pthread_mutex_t primaries_lock = PTHREAD_MUTEX_INITIALIZER;

/* Where the thread goes when it has no context. */
static _Thread_local int chosen_device;

/* Anyone in the process can reset a primary context, which leaves its handle current but dead. */
static bool is_alive(CUcontext context)
{
    unsigned version;
    if (!context)
        return false;
    CUresult result = DRIVER(cuCtxGetApiVersion)(context, &version);
    return result != CUDA_ERROR_CONTEXT_IS_DESTROYED && result != CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult use_primary(int device)
{
    if (device < 0 || device >= MAX_DEVICES)
        return CUDA_ERROR_INVALID_DEVICE;
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&primaries_lock);
    if (!is_alive(primaries[device]))
        result = DRIVER(cuDevicePrimaryCtxRetain)(&primaries[device], device);
    CUcontext context = primaries[device];
    pthread_mutex_unlock(&primaries_lock);
    if (result != CUDA_SUCCESS)
        return result;
    chosen_device = device;
    return DRIVER(cuCtxSetCurrent)(context);
}

static int current_device(void)
{
    CUdevice device;
    return DRIVER(cuCtxGetDevice)(&device) == CUDA_SUCCESS ? device : chosen_device;
}

CUresult runtime_enter(void)
{
    CUcontext context = NULL;
    CUresult result = runtime_start() ?: DRIVER(cuCtxGetCurrent)(&context);
    if (result != CUDA_SUCCESS || is_alive(context))
        return result;
    return use_primary(context ? current_device() : chosen_device);
}

unsigned long long runtime_context_id(void)
{
    CUcontext context = NULL;
    unsigned long long id;
    DRIVER(cuCtxGetCurrent)(&context);
    return DRIVER(cuCtxGetId)(context, &id) == CUDA_SUCCESS ? id : (uintptr_t)context;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    if (count)
        *count = 0;
    return STARTED(DRIVER(cuDeviceGetCount)(count));
}

cudaError_t cudaSetDevice(int device)
{
    return STARTED(use_primary(device));
}

cudaError_t cudaGetDevice(int *device)
{
    CUresult result = device ? runtime_start() : CUDA_ERROR_INVALID_VALUE;
    if (result == CUDA_SUCCESS)
        *device = current_device();
    return runtime_status(result);
}

cudaError_t cudaDeviceReset(void)
{
    return STARTED(DRIVER(cuDevicePrimaryCtxReset)(current_device()));
}

cudaError_t cudaDeviceSynchronize(void)
{
    return IN_CONTEXT(DRIVER(cuCtxSynchronize)());
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    return STARTED(DRIVER(cuDeviceGetAttribute)(value, (CUdevice_attribute)attribute, device));
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int size, int device)
{
    return STARTED(DRIVER(cuDeviceGetPCIBusId)(text, size, device));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest)
{
    return IN_CONTEXT(DRIVER(cuCtxGetStreamPriorityRange)(least, greatest));
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    return STARTED(DRIVER(cuDeviceCanAccessPeer)(can, device, peer));
}

/* The peer's primary context, made if need be, with the thread's own left current. */
static CUresult peer_context(int peer, CUcontext *context)
{
    CUcontext own;
    int device = chosen_device;
    CUresult result = DRIVER(cuCtxGetCurrent)(&own)
                          ?: use_primary(peer)
                          ?: DRIVER(cuCtxGetCurrent)(context)
                          ?: DRIVER(cuCtxSetCurrent)(own);
    chosen_device = device;
    return result;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags)
{
    CUcontext context;
    return IN_CONTEXT(peer_context(peer, &context)
                          ?: DRIVER(cuCtxEnablePeerAccess)(context, flags));
}

cudaError_t cudaDeviceDisablePeerAccess(int peer)
{
    CUcontext context;
    return IN_CONTEXT(peer_context(peer, &context) ?: DRIVER(cuCtxDisablePeerAccess)(context));
}

static int attribute_of(int device, CUdevice_attribute attribute)
{
    int value = 0;
    DRIVER(cuDeviceGetAttribute)(&value, attribute, device);
    return value;
}

/* The fields that frameworks read; the rest are zero. */
static CUresult fill_properties(struct cudaDeviceProp *p, int device)
{
    if (!p)
        return CUDA_ERROR_INVALID_VALUE;
    memset(p, 0, sizeof *p);
#define GET(name) attribute_of(device, CU_DEVICE_ATTRIBUTE_##name)
    p->major = GET(COMPUTE_CAPABILITY_MAJOR);
    p->minor = GET(COMPUTE_CAPABILITY_MINOR);
    p->multiProcessorCount = GET(MULTIPROCESSOR_COUNT);
    p->warpSize = GET(WARP_SIZE);
    p->maxThreadsPerBlock = GET(MAX_THREADS_PER_BLOCK);
    p->maxThreadsPerMultiProcessor = GET(MAX_THREADS_PER_MULTIPROCESSOR);
    p->maxBlocksPerMultiProcessor = GET(MAX_BLOCKS_PER_MULTIPROCESSOR);
    for (int axis = 0; axis < 3; axis++) {
        p->maxThreadsDim[axis] = GET(MAX_BLOCK_DIM_X + axis);
        p->maxGridSize[axis] = GET(MAX_GRID_DIM_X + axis);
    }
    p->regsPerBlock = GET(MAX_REGISTERS_PER_BLOCK);
    p->regsPerMultiprocessor = GET(MAX_REGISTERS_PER_MULTIPROCESSOR);
    p->sharedMemPerBlock = GET(MAX_SHARED_MEMORY_PER_BLOCK);
    p->sharedMemPerBlockOptin = GET(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    p->sharedMemPerMultiprocessor = GET(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
    p->l2CacheSize = GET(L2_CACHE_SIZE);
    p->textureAlignment = GET(TEXTURE_ALIGNMENT);
    p->integrated = GET(INTEGRATED);
    p->unifiedAddressing = GET(UNIFIED_ADDRESSING);
    p->managedMemory = GET(MANAGED_MEMORY);
    p->memoryPoolsSupported = GET(MEMORY_POOLS_SUPPORTED);
    p->pciDomainID = GET(PCI_DOMAIN_ID);
    p->pciBusID = GET(PCI_BUS_ID);
    p->pciDeviceID = GET(PCI_DEVICE_ID);
#undef GET
    return DRIVER(cuDeviceGetName)(p->name, sizeof p->name, device)
               ?: DRIVER(cuDeviceGetUuid)(&p->uuid, device)
               ?: DRIVER(cuDeviceTotalMem)(&p->totalGlobalMem, device);
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    return STARTED(fill_properties(properties, device));
}
