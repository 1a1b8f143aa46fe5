/* Like the real one, this constructor calls cuBLAS's, so hooked constructors nest. */
#include "tests/sim/libs/library.h"

#include <stdlib.h>

struct cusolverDnContext {
    cublasHandle_t cublas;
    struct handle *own;
};

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle)
{
    cusolverDnHandle_t made = calloc(1, sizeof *made);
    if (!made)
        return CUSOLVER_STATUS_INTERNAL_ERROR;
    if (cublasCreate_v2(&made->cublas) != CUBLAS_STATUS_SUCCESS ||
        handle_create(__func__, "CUSIM_CUSOLVER", 32, &made->own) != cudaSuccess) {
        cusolverDnDestroy(made);
        return CUSOLVER_STATUS_INTERNAL_ERROR;
    }
    *handle = made;
    return CUSOLVER_STATUS_SUCCESS;
}

cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle)
{
    if (!handle)
        return CUSOLVER_STATUS_NOT_INITIALIZED;
    cublasDestroy_v2(handle->cublas);
    handle_destroy(handle->own);
    free(handle);
    return CUSOLVER_STATUS_SUCCESS;
}
