/* Tensor, filter and convolution descriptors, which live on the host. */
#include "tests/sim/libs/cudnn/cudnn.h"

#include <stdlib.h>
#include <string.h>

static void copy(int *to, const int *from, int count, int room)
{
    memcpy(to, from, sizeof *to * (size_t)(count < room ? count : room));
}

static bool at_least(int least, const int *values, int count)
{
    for (int i = 0; values && i < count; i++)
        if (values[i] < least)
            return false;
    return values != NULL;
}

static cudnnStatus_t made(const void *descriptor)
{
    return descriptor ? CUDNN_STATUS_SUCCESS : cudnn_fail(CUDNN_STATUS_INTERNAL_ERROR, "calloc");
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t *tensor)
{
    REQUIRE(tensor);
    return made(*tensor = calloc(1, sizeof **tensor));
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensor)
{
    free(tensor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, cudnnDataType_t type,
                                         int rank, const int sizes[], const int strides[])
{
    REQUIRE(tensor && rank > 0 && rank <= MAX_RANK);
    REQUIRE(at_least(1, sizes, rank) && at_least(1, strides, rank));
    *tensor = (struct cudnnTensorStruct){.type = type, .rank = rank};
    copy(tensor->sizes, sizes, rank, MAX_RANK);
    copy(tensor->strides, strides, rank, MAX_RANK);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensor, cudnnTensorFormat_t format,
                                         cudnnDataType_t type, int n, int c, int h, int w)
{
    const int planar[] = {c * h * w, h * w, w, 1};
    const int interleaved[] = {c * h * w, 1, w * c, c};
    return cudnnSetTensorNdDescriptor(tensor, type, 4, (const int[]){n, c, h, w},
                                      format == CUDNN_TENSOR_NHWC ? interleaved : planar);
}

cudnnStatus_t cudnnGetTensorNdDescriptor(cudnnTensorDescriptor_t tensor, int room,
                                         cudnnDataType_t *type, int *rank, int sizes[],
                                         int strides[])
{
    REQUIRE(tensor && room > 0 && type && rank && sizes && strides);
    *type = tensor->type;
    *rank = tensor->rank;
    copy(sizes, tensor->sizes, tensor->rank, room);
    copy(strides, tensor->strides, tensor->rank, room);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateFilterDescriptor(cudnnFilterDescriptor_t *filter)
{
    REQUIRE(filter);
    return made(*filter = calloc(1, sizeof **filter));
}

cudnnStatus_t cudnnDestroyFilterDescriptor(cudnnFilterDescriptor_t filter)
{
    free(filter);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilterNdDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int rank, const int sizes[])
{
    REQUIRE(filter && rank > 0 && rank <= MAX_RANK && at_least(1, sizes, rank));
    *filter = (struct cudnnFilterStruct){.type = type, .format = format, .rank = rank};
    copy(filter->sizes, sizes, rank, MAX_RANK);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetFilter4dDescriptor(cudnnFilterDescriptor_t filter, cudnnDataType_t type,
                                         cudnnTensorFormat_t format, int k, int c, int h, int w)
{
    return cudnnSetFilterNdDescriptor(filter, type, format, 4, (const int[]){k, c, h, w});
}

cudnnStatus_t cudnnGetFilterNdDescriptor(cudnnFilterDescriptor_t filter, int room,
                                         cudnnDataType_t *type, cudnnTensorFormat_t *format,
                                         int *rank, int sizes[])
{
    REQUIRE(filter && room > 0 && type && format && rank && sizes);
    *type = filter->type;
    *format = filter->format;
    *rank = filter->rank;
    copy(sizes, filter->sizes, filter->rank, room);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateConvolutionDescriptor(cudnnConvolutionDescriptor_t *convolution)
{
    REQUIRE(convolution);
    *convolution = calloc(1, sizeof **convolution);
    return made(*convolution) ?: cudnnSetConvolutionGroupCount(*convolution, 1);
}

cudnnStatus_t cudnnDestroyConvolutionDescriptor(cudnnConvolutionDescriptor_t convolution)
{
    free(convolution);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convolution, int rank,
                                              const int pads[], const int strides[],
                                              const int dilations[], cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type)
{
    REQUIRE(convolution && rank > 0 && rank <= MAX_RANK - 2);
    REQUIRE(at_least(0, pads, rank) && at_least(1, strides, rank) && at_least(1, dilations, rank));
    convolution->type = type;
    convolution->mode = mode;
    convolution->rank = rank;
    copy(convolution->pads, pads, rank, MAX_RANK);
    copy(convolution->strides, strides, rank, MAX_RANK);
    copy(convolution->dilations, dilations, rank, MAX_RANK);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(cudnnConvolutionDescriptor_t convolution, int pad_h,
                                              int pad_w, int stride_h, int stride_w, int dilation_h,
                                              int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t type)
{
    return cudnnSetConvolutionNdDescriptor(convolution, 2, (const int[]){pad_h, pad_w},
                                           (const int[]){stride_h, stride_w},
                                           (const int[]){dilation_h, dilation_w}, mode, type);
}

cudnnStatus_t cudnnGetConvolutionNdDescriptor(cudnnConvolutionDescriptor_t convolution, int room,
                                              int *rank, int pads[], int strides[], int dilations[],
                                              cudnnConvolutionMode_t *mode, cudnnDataType_t *type)
{
    REQUIRE(convolution && room > 0 && rank && pads && strides && dilations && mode && type);
    if (room > MAX_RANK - 2)
        return cudnn_fail(CUDNN_STATUS_NOT_SUPPORTED, "room > CUDNN_DIM_MAX - 2");
    *rank = convolution->rank;
    *mode = convolution->mode;
    *type = convolution->type;
    copy(pads, convolution->pads, convolution->rank, room);
    copy(strides, convolution->strides, convolution->rank, room);
    copy(dilations, convolution->dilations, convolution->rank, room);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetConvolutionGroupCount(cudnnConvolutionDescriptor_t convolution, int groups)
{
    REQUIRE(convolution && groups > 0);
    convolution->groups = groups;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetConvolutionGroupCount(cudnnConvolutionDescriptor_t convolution, int *groups)
{
    REQUIRE(convolution && groups);
    *groups = convolution->groups;
    return CUDNN_STATUS_SUCCESS;
}
