#include "tests/frameworks/stack/extra.h"

ACCEPT(cudnnGraphVersionCheck)
ACCEPT(cudnnOpsVersionCheck)
ACCEPT(cudnnCnnVersionCheck)
ACCEPT(cudnnAdvVersionCheck)

/* Batch normalisation needs no memory beyond its tensors here. */

ACCEPT(cudnnBatchNormalizationForwardTrainingEx)
ACCEPT(cudnnBatchNormalizationForwardInference)
ACCEPT(cudnnBatchNormalizationBackwardEx)

cudnnStatus_t cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t z, cudnnTensorDescriptor_t y,
    cudnnTensorDescriptor_t statistics, cudnnActivationDescriptor_t activation, size_t *bytes)
{
    *bytes = 0;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetBatchNormalizationBackwardExWorkspaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t y, cudnnTensorDescriptor_t dy,
    cudnnTensorDescriptor_t dz, cudnnTensorDescriptor_t dx, cudnnTensorDescriptor_t statistics,
    cudnnActivationDescriptor_t activation, size_t *bytes)
{
    *bytes = 0;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetBatchNormalizationTrainingExReserveSpaceSize(
    cudnnHandle_t handle, cudnnBatchNormMode_t mode, cudnnBatchNormOps_t operations,
    cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t x, size_t *bytes)
{
    *bytes = 0;
    return CUDNN_STATUS_SUCCESS;
}
