#include "tests/sim/libs/library.h"

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    cudaError_t error = handle_create(__func__, "CUSIM_CUBLASLT", 32, handle);
    if (error == cudaErrorMemoryAllocation)
        return CUBLAS_STATUS_ALLOC_FAILED;
    return error ? CUBLAS_STATUS_NOT_INITIALIZED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle)
{
    handle_destroy(handle);
    return CUBLAS_STATUS_SUCCESS;
}
