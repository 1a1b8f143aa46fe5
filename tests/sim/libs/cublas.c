#include "tests/sim/libs/library.h"

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    cudaError_t error = handle_create(__func__, "CUSIM_CUBLAS", 94, handle);
    if (error == cudaErrorMemoryAllocation)
        return CUBLAS_STATUS_ALLOC_FAILED;
    return error ? CUBLAS_STATUS_NOT_INITIALIZED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    handle_destroy(handle);
    return handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version)
{
    (void)handle;
    *version = CUDART_VERSION / 1000 * 10000 + CUDART_VERSION % 1000 * 10;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    ((struct handle *)handle)->stream = stream;
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusName(cublasStatus_t status)
{
    switch (status) {
        NAME_CASE(CUBLAS_STATUS_SUCCESS);
        NAME_CASE(CUBLAS_STATUS_NOT_INITIALIZED);
        NAME_CASE(CUBLAS_STATUS_ALLOC_FAILED);
        NAME_CASE(CUBLAS_STATUS_EXECUTION_FAILED);
    default:
        return "<unknown>";
    }
}

/* NOLINTBEGIN(misc-unused-parameters,readability-non-const-parameter): nothing is computed. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t transpose_a,
                              cublasOperation_t transpose_b, int m, int n, int k,
                              const float *alpha, const float *a, int lda, const float *b, int ldb,
                              const float *beta, float *c, int ldc)
{
    if (!handle)
        return CUBLAS_STATUS_NOT_INITIALIZED;
    return handle_compute(handle) ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

/* NOLINTEND(misc-unused-parameters,readability-non-const-parameter) */
