/* The convolution calls from before the backend interface. */
#include "tests/sim/libs/cudnn/cudnn.h"

static cudnnStatus_t check(cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
                           cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y)
{
    REQUIRE(x && w && convolution && y);
    REQUIRE(x->rank == w->rank && x->rank == y->rank && x->rank == convolution->rank + 2);
    REQUIRE(x->type == w->type && x->type == y->type);
    REQUIRE(x->sizes[1] == w->sizes[1] * convolution->groups);
    REQUIRE(w->sizes[0] % convolution->groups == 0);
    REQUIRE(y->sizes[0] == x->sizes[0] && y->sizes[1] == w->sizes[0]);
    for (int axis = 0; axis < convolution->rank; axis++) {
        int padded = x->sizes[axis + 2] + 2 * convolution->pads[axis];
        int window = (w->sizes[axis + 2] - 1) * convolution->dilations[axis] + 1;
        REQUIRE(window <= padded);
        REQUIRE(y->sizes[axis + 2] == (padded - window) / convolution->strides[axis] + 1);
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t workspace(const char *call, cudnnHandle_t handle, int algorithm, size_t *bytes)
{
    REQUIRE(handle && bytes);
    *bytes = algorithm ? cudnn_workspace() : 0;
    return cudnn_broken(call, CUDNN_STATUS_BAD_PARAM);
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y,
    cudnnConvolutionFwdAlgo_t algorithm, size_t *bytes)
{
    return check(x, w, convolution, y) ?: workspace(__func__, handle, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t dx,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t *bytes)
{
    return check(dx, w, convolution, dy) ?: workspace(__func__, handle, algorithm, bytes);
}

cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t dw,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *bytes)
{
    return check(x, dw, convolution, dy) ?: workspace(__func__, handle, algorithm, bytes);
}

/* This is the one call in which cuDNN allocates a workspace for itself. */
cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                   cudnnFilterDescriptor_t w,
                                                   cudnnConvolutionDescriptor_t convolution,
                                                   cudnnTensorDescriptor_t y, int room, int *count,
                                                   cudnnConvolutionFwdAlgoPerf_t *results)
{
    REQUIRE(room > 0 && count && results);
    cudnnStatus_t status = check(x, w, convolution, y);
    if (status != CUDNN_STATUS_SUCCESS)
        return status;
    void *memory;
    if (cudaMalloc(&memory, cudnn_workspace()) != cudaSuccess)
        return cudnn_fail(CUDNN_STATUS_INTERNAL_ERROR, "no workspace");
    status = cudnn_convolve(__func__, handle);
    cudaFree(memory);
    *count = 1;
    *results = (cudnnConvolutionFwdAlgoPerf_t){
        .algo = CUDNN_CONVOLUTION_FWD_ALGO_GEMM, .status = status, .memory = cudnn_workspace()};
    return status;
}

/* NOLINTBEGIN(misc-unused-parameters): nothing is computed. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t x, const void *x_data,
                                      cudnnFilterDescriptor_t w, const void *w_data,
                                      cudnnConvolutionDescriptor_t convolution,
                                      cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
                                      size_t workspace_bytes, const void *beta,
                                      cudnnTensorDescriptor_t y, void *y_data)
{
    return check(x, w, convolution, y) ?: cudnn_convolve(__func__, handle);
}

cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t w, const void *w_data,
                                           cudnnTensorDescriptor_t dy, const void *dy_data,
                                           cudnnConvolutionDescriptor_t convolution,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void *workspace,
                                           size_t workspace_bytes, const void *beta,
                                           cudnnTensorDescriptor_t dx, void *dx_data)
{
    return check(dx, w, convolution, dy) ?: cudnn_convolve(__func__, handle);
}

cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x, const void *x_data,
    cudnnTensorDescriptor_t dy, const void *dy_data, cudnnConvolutionDescriptor_t convolution,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void *workspace, size_t workspace_bytes,
    const void *beta, cudnnFilterDescriptor_t dw, void *dw_data)
{
    return check(x, dw, convolution, dy) ?: cudnn_convolve(__func__, handle);
}

cudnnStatus_t cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void *alpha,
                                           cudnnTensorDescriptor_t dy, const void *dy_data,
                                           const void *beta, cudnnTensorDescriptor_t db,
                                           void *db_data)
{
    REQUIRE(dy && db && db->sizes[1] == dy->sizes[1]);
    return cudnn_convolve(__func__, handle);
}

cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha1, cudnnTensorDescriptor_t x, const void *x_data,
    cudnnFilterDescriptor_t w, const void *w_data, cudnnConvolutionDescriptor_t convolution,
    cudnnConvolutionFwdAlgo_t algorithm, void *workspace, size_t workspace_bytes,
    const void *alpha2, cudnnTensorDescriptor_t z, const void *z_data, cudnnTensorDescriptor_t bias,
    const void *bias_data, cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t y,
    void *y_data)
{
    /* The last argument lies deepest in the stack, so a hook that drops any loses this one. */
    REQUIRE(y_data);
    return check(x, w, convolution, y) ?: cudnn_convolve(__func__, handle);
}

/* NOLINTEND(misc-unused-parameters) */
