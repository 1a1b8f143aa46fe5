#include "tests/sim/libs/library.h"

cusparseStatus_t cusparseCreate(cusparseHandle_t *handle)
{
    cudaError_t error = handle_create(__func__, "CUSIM_CUSPARSE", 32, handle);
    if (error == cudaErrorMemoryAllocation)
        return CUSPARSE_STATUS_ALLOC_FAILED;
    return error ? CUSPARSE_STATUS_NOT_INITIALIZED : CUSPARSE_STATUS_SUCCESS;
}

cusparseStatus_t cusparseDestroy(cusparseHandle_t handle)
{
    handle_destroy(handle);
    return CUSPARSE_STATUS_SUCCESS;
}
