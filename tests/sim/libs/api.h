/* The part of cuDNN, cuBLAS, cuSOLVER, cuSPARSE, cuRAND, cuFFT and NCCL that the tests call.
 *
 * The real headers come only in packages of hundreds of megabytes, so the tests declare what they
 * need here, with NVIDIA's names and ABI: a job that includes this runs on the real libraries too.
 * With API_CHECK defined, the types come from the real headers instead, so the compiler holds
 * every constant and prototype below against them (`make check-sim-api`). */
#pragma once

#include <cuda_runtime_api.h>
#include <library_types.h>
#include <stddef.h>
#include <stdint.h>

#ifdef API_CHECK

#include <cublasLt.h>
#include <cublas_v2.h>
#include <cudnn.h>
#include <cufft.h>
#include <curand.h>
#include <cusolverDn.h>
#include <cusparse.h>
#include <nccl.h>

#define API_CONSTANT(name, value) _Static_assert(name == (value), #name)

#else

#define API_CONSTANT(name, value) enum { name = (value) }

typedef int cudnnStatus_t, cudnnDataType_t, cudnnTensorFormat_t, cudnnConvolutionMode_t,
    cudnnMathType_t, cudnnConvolutionFwdAlgo_t, cudnnConvolutionBwdDataAlgo_t,
    cudnnConvolutionBwdFilterAlgo_t, cudnnBackendDescriptorType_t, cudnnBackendAttributeName_t,
    cudnnBackendAttributeType_t;
typedef struct cudnnContext *cudnnHandle_t;
typedef struct cudnnTensorStruct *cudnnTensorDescriptor_t;
typedef struct cudnnFilterStruct *cudnnFilterDescriptor_t;
typedef struct cudnnConvolutionStruct *cudnnConvolutionDescriptor_t;
typedef struct cudnnActivationStruct *cudnnActivationDescriptor_t;
typedef void *cudnnBackendDescriptor_t;
typedef struct {
    cudnnConvolutionFwdAlgo_t algo;
    cudnnStatus_t status;
    float time;
    size_t memory;
    int determinism;
    cudnnMathType_t mathType;
    int reserved[3];
} cudnnConvolutionFwdAlgoPerf_t;

typedef int cublasStatus_t, cublasOperation_t;
typedef struct cublasContext *cublasHandle_t;
typedef struct cublasLtContext *cublasLtHandle_t;

typedef int cusolverStatus_t;
typedef struct cusolverDnContext *cusolverDnHandle_t;

typedef int cusparseStatus_t;
typedef struct cusparseContext *cusparseHandle_t;

typedef int curandStatus_t, curandRngType_t;
typedef struct curandGenerator_st *curandGenerator_t;

typedef int cufftResult, cufftType, cufftHandle;

typedef int ncclResult_t, ncclDataType_t, ncclRedOp_t;
typedef struct ncclComm *ncclComm_t;

#endif

/* cuDNN. The statuses are version 9's; version 8 numbers them otherwise, so ask for the name. */

API_CONSTANT(CUDNN_STATUS_SUCCESS, 0);
API_CONSTANT(CUDNN_STATUS_NOT_INITIALIZED, 1001);
API_CONSTANT(CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED, 1008);
API_CONSTANT(CUDNN_STATUS_BAD_PARAM, 2000);
API_CONSTANT(CUDNN_STATUS_NOT_SUPPORTED, 3000);
API_CONSTANT(CUDNN_STATUS_INTERNAL_ERROR, 4000);
API_CONSTANT(CUDNN_STATUS_EXECUTION_FAILED, 5000);
API_CONSTANT(CUDNN_DATA_FLOAT, 0);
API_CONSTANT(CUDNN_DATA_DOUBLE, 1);
API_CONSTANT(CUDNN_DATA_HALF, 2);
API_CONSTANT(CUDNN_TENSOR_NCHW, 0);
API_CONSTANT(CUDNN_TENSOR_NHWC, 1);
API_CONSTANT(CUDNN_CONVOLUTION, 0);
API_CONSTANT(CUDNN_CROSS_CORRELATION, 1);
API_CONSTANT(CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, 0);
API_CONSTANT(CUDNN_CONVOLUTION_FWD_ALGO_GEMM, 2);
API_CONSTANT(CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, 0);
API_CONSTANT(CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, 0);
API_CONSTANT(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, 5);
API_CONSTANT(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR, 16);
API_CONSTANT(CUDNN_TYPE_INT64, 3);
API_CONSTANT(CUDNN_TYPE_BACKEND_DESCRIPTOR, 15);
API_CONSTANT(CUDNN_ATTR_ENGINEHEUR_RESULTS, 202);
API_CONSTANT(CUDNN_ATTR_ENGINECFG_ENGINE, 300);
API_CONSTANT(CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE, 303);
API_CONSTANT(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, 401);
API_CONSTANT(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 402);

size_t cudnnGetVersion(void);
size_t cudnnGetCudartVersion(void);
cudnnStatus_t cudnnGetProperty(libraryPropertyType type, int *value);
const char *cudnnGetErrorString(cudnnStatus_t status);
void cudnnGetLastErrorString(char *message, size_t size); /* version 9 only */
cudnnStatus_t cudnnCreate(cudnnHandle_t *handle);
cudnnStatus_t cudnnDestroy(cudnnHandle_t handle);
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream);
cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t *stream);

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensor);
cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor);
cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w);
cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
                                         int rank, const int sizes[], const int strides[]);
cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int room,
                                         cudnnDataType_t *type, int *rank, int sizes[],
                                         int strides[]);

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *filter);
cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filter);
cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w);
cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int sizes[]);
cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filter, int room,
                                         cudnnDataType_t *type, cudnnTensorFormat_t *format,
                                         int *rank, int sizes[]);

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *convolution);
cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t convolution);
cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convolution, int pad_h,
                                              int pad_w, int stride_h, int stride_w, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type);
cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convolution, int rank,
                                              const int pads[], const int strides[],
                                              const int dilations[], cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type);
cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convolution, int room,
                                              int *rank, int pads[], int strides[], int dilations[],
                                              cudnnConvolutionMode_t *mode, cudnnDataType_t *type);
cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convolution, int groups);
cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t convolution, int *groups);

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnFilterDescriptor_t w,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t y,
    cudnnConvolutionFwdAlgo_t algorithm, size_t *bytes);
cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(
    cudnnHandle_t handle, cudnnFilterDescriptor_t w, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t convolution, cudnnTensorDescriptor_t dx,
    cudnnConvolutionBwdDataAlgo_t algorithm, size_t *bytes);
cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(
    cudnnHandle_t handle, cudnnTensorDescriptor_t x, cudnnTensorDescriptor_t dy,
    cudnnConvolutionDescriptor_t convolution, cudnnFilterDescriptor_t dw,
    cudnnConvolutionBwdFilterAlgo_t algorithm, size_t *bytes);
cudnnStatus_t cudnnFindConvolutionForwardAlgorithm(cudnnHandle_t handle, cudnnTensorDescriptor_t x,
                                                   cudnnFilterDescriptor_t w,
                                                   cudnnConvolutionDescriptor_t convolution,
                                                   cudnnTensorDescriptor_t y, int room, int *count,
                                                   cudnnConvolutionFwdAlgoPerf_t *results);

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void *alpha,
                                      cudnnTensorDescriptor_t x, const void *x_data,
                                      cudnnFilterDescriptor_t w, const void *w_data,
                                      cudnnConvolutionDescriptor_t convolution,
                                      cudnnConvolutionFwdAlgo_t algorithm, void *workspace,
                                      size_t workspace_bytes, const void *beta,
                                      cudnnTensorDescriptor_t y, void *y_data);
cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void *alpha,
                                           cudnnFilterDescriptor_t w, const void *w_data,
                                           cudnnTensorDescriptor_t dy, const void *dy_data,
                                           cudnnConvolutionDescriptor_t convolution,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void *workspace,
                                           size_t workspace_bytes, const void *beta,
                                           cudnnTensorDescriptor_t dx, void *dx_data);
cudnnStatus_t cudnnConvolutionBackwardFilter(
    cudnnHandle_t handle, const void *alpha, cudnnTensorDescriptor_t x, const void *x_data,
    cudnnTensorDescriptor_t dy, const void *dy_data, cudnnConvolutionDescriptor_t convolution,
    cudnnConvolutionBwdFilterAlgo_t algorithm, void *workspace, size_t workspace_bytes,
    const void *beta, cudnnFilterDescriptor_t dw, void *dw_data);
cudnnStatus_t cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void *alpha,
                                           cudnnTensorDescriptor_t dy, const void *dy_data,
                                           const void *beta, cudnnTensorDescriptor_t db,
                                           void *db_data);
cudnnStatus_t cudnnConvolutionBiasActivationForward(
    cudnnHandle_t handle, const void *alpha1, cudnnTensorDescriptor_t x, const void *x_data,
    cudnnFilterDescriptor_t w, const void *w_data, cudnnConvolutionDescriptor_t convolution,
    cudnnConvolutionFwdAlgo_t algorithm, void *workspace, size_t workspace_bytes,
    const void *alpha2, cudnnTensorDescriptor_t z, const void *z_data, cudnnTensorDescriptor_t bias,
    const void *bias_data, cudnnActivationDescriptor_t activation, cudnnTensorDescriptor_t y,
    void *y_data);

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t *descriptor);
cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor);
cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void *values);
cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t name,
                                       cudnnBackendAttributeType_t type, int64_t room,
                                       int64_t *count, void *values);
cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor);
cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t variant_pack);

/* cuBLAS and cuBLASLt */

API_CONSTANT(CUBLAS_STATUS_SUCCESS, 0);
API_CONSTANT(CUBLAS_STATUS_NOT_INITIALIZED, 1);
API_CONSTANT(CUBLAS_STATUS_ALLOC_FAILED, 3);
API_CONSTANT(CUBLAS_STATUS_EXECUTION_FAILED, 13);
API_CONSTANT(CUBLAS_OP_N, 0);

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle);
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle);
cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version);
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream);
const char *cublasGetStatusName(cublasStatus_t status);
cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t transpose_a,
                              cublasOperation_t transpose_b, int m, int n, int k,
                              const float *alpha, const float *a, int lda, const float *b, int ldb,
                              const float *beta, float *c, int ldc);
cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle);
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle);

/* cuSOLVER, cuSPARSE and cuRAND */

API_CONSTANT(CUSOLVER_STATUS_SUCCESS, 0);
API_CONSTANT(CUSOLVER_STATUS_NOT_INITIALIZED, 1);
API_CONSTANT(CUSOLVER_STATUS_INTERNAL_ERROR, 7);
API_CONSTANT(CUSPARSE_STATUS_SUCCESS, 0);
API_CONSTANT(CUSPARSE_STATUS_NOT_INITIALIZED, 1);
API_CONSTANT(CUSPARSE_STATUS_ALLOC_FAILED, 2);
API_CONSTANT(CURAND_STATUS_SUCCESS, 0);
API_CONSTANT(CURAND_STATUS_ALLOCATION_FAILED, 102);
API_CONSTANT(CURAND_STATUS_INITIALIZATION_FAILED, 203);
API_CONSTANT(CURAND_RNG_PSEUDO_DEFAULT, 100);

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t *handle);
cusolverStatus_t cusolverDnDestroy(cusolverDnHandle_t handle);
cusparseStatus_t cusparseCreate(cusparseHandle_t *handle);
cusparseStatus_t cusparseDestroy(cusparseHandle_t handle);
curandStatus_t curandCreateGenerator(curandGenerator_t *generator, curandRngType_t type);
curandStatus_t curandDestroyGenerator(curandGenerator_t generator);

/* cuFFT */

API_CONSTANT(CUFFT_SUCCESS, 0);
API_CONSTANT(CUFFT_INVALID_PLAN, 1);
API_CONSTANT(CUFFT_ALLOC_FAILED, 2);
API_CONSTANT(CUFFT_INTERNAL_ERROR, 5);
API_CONSTANT(CUFFT_INVALID_SIZE, 8);
API_CONSTANT(CUFFT_C2C, 0x29);

cufftResult cufftPlan1d(cufftHandle *plan, int points, cufftType type, int batch);
cufftResult cufftDestroy(cufftHandle plan);

/* NCCL */

API_CONSTANT(ncclSuccess, 0);
API_CONSTANT(ncclUnhandledCudaError, 1);
API_CONSTANT(ncclSystemError, 2);
API_CONSTANT(ncclInvalidArgument, 4);
API_CONSTANT(ncclFloat, 7);
API_CONSTANT(ncclSum, 0);

ncclResult_t ncclGetVersion(int *version);
const char *ncclGetErrorString(ncclResult_t result);
ncclResult_t ncclCommInitAll(ncclComm_t *communicators, int count, const int *devices);
ncclResult_t ncclCommDestroy(ncclComm_t communicator);
ncclResult_t ncclAllReduce(const void *send, void *receive, size_t count, ncclDataType_t type,
                           ncclRedOp_t operation, ncclComm_t communicator, cudaStream_t stream);
