/* Allocation that is not ordered by a stream. */
#include "tests/sim/runtime/runtime.h"

#include <string.h>

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes)
{
    return IN_CONTEXT(DRIVER(cuMemGetInfo)(free_bytes, total_bytes));
}

/* The driver refuses an empty request; the runtime answers it with NULL. */
static CUresult allocate_nothing(void **pointer)
{
    if (!pointer)
        return CUDA_ERROR_INVALID_VALUE;
    *pointer = NULL;
    return CUDA_SUCCESS;
}

cudaError_t cudaMalloc(void **pointer, size_t bytes)
{
    return IN_CONTEXT(bytes ? DRIVER(cuMemAlloc)((CUdeviceptr *)pointer, bytes)
                            : allocate_nothing(pointer));
}

cudaError_t cudaFree(void *pointer)
{
    return IN_CONTEXT(pointer ? DRIVER(cuMemFree)((CUdeviceptr)pointer) : CUDA_SUCCESS);
}

cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned flags)
{
    return IN_CONTEXT(bytes ? DRIVER(cuMemAllocManaged)((CUdeviceptr *)pointer, bytes, flags)
                            : allocate_nothing(pointer));
}

cudaError_t cudaMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    enum { ELEMENT_BYTES = 4 };
    return IN_CONTEXT(width && height ? DRIVER(cuMemAllocPitch)((CUdeviceptr *)pointer, pitch,
                                                                width, height, ELEMENT_BYTES)
                                      : allocate_nothing(pointer));
}

struct cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w,
                                                   enum cudaChannelFormatKind kind)
{
    return (struct cudaChannelFormatDesc){x, y, z, w, kind};
}

cudaError_t cudaMalloc3DArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                              struct cudaExtent extent, unsigned flags)
{
    if (!format)
        return runtime_status(CUDA_ERROR_INVALID_VALUE);
    /* Only an element's size matters to memory, so every kind is passed as unsigned. */
    CUDA_ARRAY3D_DESCRIPTOR shape = {
        .Width = extent.width,
        .Height = extent.height,
        .Depth = extent.depth,
        .Format = format->x == 8    ? CU_AD_FORMAT_UNSIGNED_INT8
                  : format->x == 16 ? CU_AD_FORMAT_UNSIGNED_INT16
                                    : CU_AD_FORMAT_UNSIGNED_INT32,
        .NumChannels = !!format->x + !!format->y + !!format->z + !!format->w,
        .Flags = flags,
    };
    return IN_CONTEXT(DRIVER(cuArray3DCreate)((CUarray *)array, &shape));
}

cudaError_t cudaMallocArray(cudaArray_t *array, const struct cudaChannelFormatDesc *format,
                            size_t width, size_t height, unsigned flags)
{
    return cudaMalloc3DArray(array, format, (struct cudaExtent){width, height, 0}, flags);
}

cudaError_t cudaFreeArray(cudaArray_t array)
{
    return IN_CONTEXT(array ? DRIVER(cuArrayDestroy)((CUarray)array) : CUDA_SUCCESS);
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags)
{
    return IN_CONTEXT(bytes ? DRIVER(cuMemHostAlloc)(pointer, bytes, flags)
                            : allocate_nothing(pointer));
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes)
{
    return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void *pointer)
{
    return IN_CONTEXT(pointer ? DRIVER(cuMemFreeHost)(pointer) : CUDA_SUCCESS);
}

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags)
{
    return IN_CONTEXT(DRIVER(cuMemHostRegister)(pointer, bytes, flags));
}

cudaError_t cudaHostUnregister(void *pointer)
{
    return IN_CONTEXT(DRIVER(cuMemHostUnregister)(pointer));
}

static CUresult describe_pointer(struct cudaPointerAttributes *attributes, const void *pointer)
{
    if (!attributes)
        return CUDA_ERROR_INVALID_VALUE;
    CUdeviceptr address = (CUdeviceptr)pointer;
    unsigned type = 0, managed = 0;
    *attributes = (struct cudaPointerAttributes){.device = cudaInvalidDeviceId};
    if (DRIVER(cuPointerGetAttribute)(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ||
        type == CU_MEMORYTYPE_HOST) {
        attributes->type = type ? cudaMemoryTypeHost : cudaMemoryTypeUnregistered;
        attributes->hostPointer = (void *)pointer;
        return CUDA_SUCCESS;
    }
    DRIVER(cuPointerGetAttribute)(&managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
    attributes->type = managed ? cudaMemoryTypeManaged : cudaMemoryTypeDevice;
    attributes->devicePointer = (void *)pointer;
    return DRIVER(cuPointerGetAttribute)(&attributes->device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                                         address);
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, const void *pointer)
{
    return STARTED(describe_pointer(attributes, pointer));
}

cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *pointer)
{
    return IN_CONTEXT(DRIVER(cuIpcGetMemHandle)((CUipcMemHandle *)handle, (CUdeviceptr)pointer));
}

cudaError_t cudaIpcOpenMemHandle(void **pointer, cudaIpcMemHandle_t handle, unsigned flags)
{
    CUipcMemHandle same;
    memcpy(&same, &handle, sizeof same);
    return IN_CONTEXT(DRIVER(cuIpcOpenMemHandle)((CUdeviceptr *)pointer, same, flags));
}

cudaError_t cudaIpcCloseMemHandle(void *pointer)
{
    return IN_CONTEXT(DRIVER(cuIpcCloseMemHandle)((CUdeviceptr)pointer));
}

cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t *pool, int device)
{
    return STARTED(DRIVER(cuDeviceGetDefaultMemPool)(pool, device));
}

cudaError_t cudaMemPoolGetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value)
{
    return STARTED(DRIVER(cuMemPoolGetAttribute)(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t pool, enum cudaMemPoolAttr attribute, void *value)
{
    return STARTED(DRIVER(cuMemPoolSetAttribute)(pool, (CUmemPool_attribute)attribute, value));
}

cudaError_t cudaMemPoolTrimTo(cudaMemPool_t pool, size_t keep)
{
    return STARTED(DRIVER(cuMemPoolTrimTo)(pool, keep));
}
