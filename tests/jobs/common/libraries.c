#include "tests/jobs/common/libraries.h"

#include "tests/jobs/common/card.h"

#include <string.h>

#define CUDNN(name, ...) check_cudnn(#name, API(name)(__VA_ARGS__))
#define CUBLAS(name, ...) check_cublas(#name, API(name)(__VA_ARGS__))

/* One 3 x 3 convolution of an image with this many channels and pixels a side. */
enum { CHANNELS = 4, SIDE = 16, IMAGE_FLOATS = CHANNELS * SIDE * SIDE };
_Static_assert(sizeof(float[3][IMAGE_FLOATS]) <= LIBRARIES_SCRATCH, "input, filter and output fit");

/* A prime factor above 127 makes the real cuFFT use a work area, where a power of two needs none.
 */
enum { FFT_POINTS = 131 * 1024 };

static const float ONE = 1, ZERO = 0;

static void check_cudnn(const char *call, cudnnStatus_t status)
{
    if (status != CUDNN_STATUS_SUCCESS)
        job_stop(JOB_FAILED, "%s failed: %s", call, API(cudnnGetErrorString)(status));
}

static void check_cublas(const char *call, cublasStatus_t status)
{
    if (status != CUBLAS_STATUS_SUCCESS)
        job_stop(JOB_FAILED, "%s failed: %s", call, API(cublasGetStatusName)(status));
}

static void check_nccl(const char *call, ncclResult_t status)
{
    if (status != ncclSuccess)
        job_stop(JOB_FAILED, "%s failed: %s", call, LATE(ncclGetErrorString)(status));
}

/* For the libraries that have no call to name a status. */
static void check_number(const char *call, int status)
{
    if (status != 0)
        job_stop(JOB_FAILED, "%s failed: status %d", call, status);
}

/* As in a framework's pool of handles, none is destroyed, and none is lost to a leak checker. */
static void *keep(void *handle)
{
    enum { MOST_HANDLES = 256 };
    static void *volatile kept[MOST_HANDLES];
    static _Atomic size_t count;
    size_t place = count++;
    EXPECT(place < MOST_HANDLES);
    kept[place] = handle;
    return kept[place];
}

cudnnHandle_t libraries_cudnn(void)
{
    cudnnHandle_t handle = NULL;
    CUDNN(cudnnCreate, &handle);
    return keep(handle);
}

cublasHandle_t libraries_cublas(void)
{
    cublasHandle_t handle = NULL;
    CUBLAS(cublasCreate_v2, &handle);
    return keep(handle);
}

void *libraries_handle(const char *library)
{
    if (strcmp(library, "cudnn") == 0)
        return libraries_cudnn();
    if (strcmp(library, "cublas") == 0)
        return libraries_cublas();
    if (strcmp(library, "cublaslt") == 0) {
        cublasLtHandle_t handle = NULL;
        CUBLAS(cublasLtCreate, &handle);
        return keep(handle);
    }
    if (strcmp(library, "cusolver") == 0) {
        cusolverDnHandle_t handle = NULL;
        check_number("cusolverDnCreate", API(cusolverDnCreate)(&handle));
        return keep(handle);
    }
    if (strcmp(library, "cusparse") == 0) {
        cusparseHandle_t handle = NULL;
        check_number("cusparseCreate", API(cusparseCreate)(&handle));
        return keep(handle);
    }
    if (strcmp(library, "curand") == 0) {
        curandGenerator_t generator = NULL;
        check_number("curandCreateGenerator",
                     API(curandCreateGenerator)(&generator, CURAND_RNG_PSEUDO_DEFAULT));
        return keep(generator);
    }
    job_stop(JOB_MISUSED, "\"%s\" is not a library with handles", library);
}

/* The output has the input's shape. */
struct layer {
    cudnnTensorDescriptor_t image;
    cudnnFilterDescriptor_t filter;
    cudnnConvolutionDescriptor_t convolution;
};

static struct layer layer_create(void)
{
    struct layer layer = {0};
    CUDNN(cudnnCreateTensorDescriptor, &layer.image);
    CUDNN(cudnnCreateFilterDescriptor, &layer.filter);
    CUDNN(cudnnCreateConvolutionDescriptor, &layer.convolution);
    CUDNN(cudnnSetTensor4dDescriptor, layer.image, CUDNN_TENSOR_NCHW, CUDNN_DATA_FLOAT, 1, CHANNELS,
          SIDE, SIDE);
    CUDNN(cudnnSetFilter4dDescriptor, layer.filter, CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW, CHANNELS,
          CHANNELS, 3, 3);
    CUDNN(cudnnSetConvolution2dDescriptor, layer.convolution, 1, 1, 1, 1, 1, 1,
          CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
    return layer;
}

static void layer_destroy(struct layer layer)
{
    CUDNN(cudnnDestroyConvolutionDescriptor, layer.convolution);
    CUDNN(cudnnDestroyFilterDescriptor, layer.filter);
    CUDNN(cudnnDestroyTensorDescriptor, layer.image);
}

void libraries_convolve(cudnnHandle_t handle, void *scratch)
{
    float(*tensors)[IMAGE_FLOATS] = scratch;
    struct layer layer = layer_create();
    CUDNN(cudnnConvolutionForward, handle, &ONE, layer.image, tensors[0], layer.filter, tensors[1],
          layer.convolution, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, NULL, 0, &ZERO, layer.image,
          tensors[2]);
    DRIVER(cuCtxSynchronize);
    layer_destroy(layer);
}

void libraries_find_algorithm(cudnnHandle_t handle)
{
    cudnnConvolutionFwdAlgoPerf_t best = {0};
    int found = 0;
    struct layer layer = layer_create();
    CUDNN(cudnnFindConvolutionForwardAlgorithm, handle, layer.image, layer.filter,
          layer.convolution, layer.image, 1, &found, &best);
    EXPECT(found == 1);
    check_cudnn("cudnnFindConvolutionForwardAlgorithm", best.status);
    layer_destroy(layer);
}

void libraries_multiply(cublasHandle_t handle, void *scratch)
{
    float(*matrices)[SIDE * SIDE] = scratch;
    CUBLAS(cublasSgemm_v2, handle, CUBLAS_OP_N, CUBLAS_OP_N, SIDE, SIDE, SIDE, &ONE, matrices[0],
           SIDE, matrices[1], SIDE, &ZERO, matrices[2], SIDE);
    DRIVER(cuCtxSynchronize);
}

/* cuFFT and NCCL are opened late in every build: no job then needs them to start. */

void libraries_plan_fft(size_t size)
{
    cufftHandle plan = 0;
    int batch = (int)(size / sizeof(float[FFT_POINTS][2]));
    check_number("cufftPlan1d", LATE(cufftPlan1d)(&plan, FFT_POINTS, CUFFT_C2C, batch));
}

ncclComm_t libraries_nccl(void)
{
    ncclComm_t communicator = NULL;
    int device = card_current();
    check_nccl("ncclCommInitAll", LATE(ncclCommInitAll)(&communicator, 1, &device));
    return keep(communicator);
}

void libraries_all_reduce(ncclComm_t communicator, const void *from, void *to, size_t size,
                          CUstream stream)
{
    check_nccl("ncclAllReduce", LATE(ncclAllReduce)(from, to, size / sizeof(float), ncclFloat,
                                                    ncclSum, communicator, stream));
}
