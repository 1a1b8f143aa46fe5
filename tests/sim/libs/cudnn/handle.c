/* Handles, and what runs on them. */
#include "tests/sim/libs/cudnn/cudnn.h"

#include <stdlib.h>

size_t cudnnGetVersion(void)
{
    const char *asked = getenv("CUSIM_CUDNN_VERSION");
    return asked ? strtoul(asked, NULL, 10) : cudnn_default_version;
}

size_t cudnnGetCudartVersion(void)
{
    return CUDART_VERSION;
}

cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value)
{
    int version = (int)cudnnGetVersion();
    int major_unit = version < 10000 ? 1000 : 10000; /* version 9 widened the minor */
    REQUIRE(value);
    *value = type == MAJOR_VERSION   ? version / major_unit
             : type == MINOR_VERSION ? version % major_unit / 100
                                     : version % 100;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnn_broken(const char *call, cudnnStatus_t status)
{
    int chosen = (int)status;
    if (!library_broken(call, &chosen))
        return CUDNN_STATUS_SUCCESS;
    return cudnn_fail((cudnnStatus_t)chosen, "CUSIM_BROKEN names this call");
}

/* As with the real one, the status does not say that memory was short. */
static cudnnStatus_t status_of(cudaError_t error)
{
    if (error == cudaSuccess)
        return CUDNN_STATUS_SUCCESS;
    bool no_card = error == cudaErrorInsufficientDriver || error == cudaErrorNoDevice ||
                   error == cudaErrorInitializationError;
    return cudnn_fail(no_card ? CUDNN_STATUS_NOT_INITIALIZED : CUDNN_STATUS_INTERNAL_ERROR,
                      cudaGetErrorName(error));
}

cudnnStatus_t cudnnCreate(cudnnHandle_t *handle)
{
    REQUIRE(handle);
    return status_of(cudaFree(NULL))
               ?: cudnn_broken(__func__, CUDNN_STATUS_INTERNAL_ERROR)
               ?: status_of(handle_create(NULL, "CUSIM_CUDNN", 84, handle));
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle)
{
    handle_destroy(handle);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream)
{
    REQUIRE(handle);
    ((struct handle *)handle)->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *stream)
{
    REQUIRE(handle && stream);
    *stream = ((struct handle *)handle)->stream;
    return CUDNN_STATUS_SUCCESS;
}

size_t cudnn_workspace(void)
{
    return library_cost("CUSIM_WORKSPACE", 64);
}

cudnnStatus_t cudnn_convolve(const char *call, cudnnHandle_t handle)
{
    REQUIRE(handle);
    return cudnn_broken(call, CUDNN_STATUS_INTERNAL_ERROR) ?: status_of(handle_convolve(handle));
}
