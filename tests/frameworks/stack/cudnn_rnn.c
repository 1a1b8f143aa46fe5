/* Recurrent networks. PyTorch keeps its parameters where cuDNN says they lie, so the layout is
 * real: in each layer and direction the input's matrices, the recurrent ones, the projection, then
 * two biases for each gate. */
#include "tests/frameworks/stack/extra.h"

#include <stdlib.h>

/* For the states of dropout's generators, which the caller allocates. Any size will do. */
enum { DROPOUT_STATES = 1 << 20 };

struct cudnnRNNStruct {
    cudnnDataType_t type;
    int gates, directions, layers;
    int input, hidden, output; /* `output` is below `hidden` when there is a projection. */
};

struct cudnnRNNDataStruct {
    size_t positions; /* in the whole batch */
};

ACCEPT(cudnnSetDropoutDescriptor)
ACCEPT(cudnnRestoreDropoutDescriptor)
ACCEPT(cudnnDestroyDropoutDescriptor)

/* It holds nothing, so one serves all. */
cudnnStatus_t cudnnCreateDropoutDescriptor(cudnnDropoutDescriptor_t *made)
{
    static char shared;
    *made = (cudnnDropoutDescriptor_t)&shared;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDropoutGetStatesSize(cudnnHandle_t handle, size_t *bytes)
{
    *bytes = DROPOUT_STATES;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateRNNDescriptor(cudnnRNNDescriptor_t *made)
{
    *made = calloc(1, sizeof **made);
    return *made ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
}

cudnnStatus_t cudnnDestroyRNNDescriptor(cudnnRNNDescriptor_t network)
{
    free(network);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetRNNDescriptor_v8(cudnnRNNDescriptor_t network, cudnnRNNAlgo_t algorithm,
                                       cudnnRNNMode_t cell, cudnnRNNBiasMode_t bias,
                                       cudnnDirectionMode_t direction, cudnnRNNInputMode_t first,
                                       cudnnDataType_t type, cudnnDataType_t precision,
                                       cudnnMathType_t math, int32_t input, int32_t hidden,
                                       int32_t projection, int32_t layers,
                                       cudnnDropoutDescriptor_t dropout, uint32_t flags)
{
    if (bias != CUDNN_RNN_DOUBLE_BIAS || first != CUDNN_LINEAR_INPUT)
        return CUDNN_STATUS_NOT_SUPPORTED;
    *network = (struct cudnnRNNStruct){
        .type = type,
        .gates = cell == CUDNN_LSTM  ? 4
                 : cell == CUDNN_GRU ? 3
                                     : 1,
        .directions = direction == CUDNN_BIDIRECTIONAL ? 2 : 1,
        .layers = layers,
        .input = input,
        .hidden = hidden,
        .output = projection ?: hidden,
    };
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateRNNDataDescriptor(cudnnRNNDataDescriptor_t *made)
{
    *made = calloc(1, sizeof **made);
    return *made ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
}

cudnnStatus_t cudnnDestroyRNNDataDescriptor(cudnnRNNDataDescriptor_t data)
{
    free(data);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetRNNDataDescriptor(cudnnRNNDataDescriptor_t data, cudnnDataType_t type,
                                        cudnnRNNDataLayout_t layout, int longest, int batch,
                                        int width, const int lengths[], void *padding)
{
    data->positions = (size_t)longest * (size_t)batch;
    return CUDNN_STATUS_SUCCESS;
}

static size_t element_size(const struct cudnnRNNStruct *network)
{
    return network->type == CUDNN_DATA_DOUBLE ? 8 : network->type == CUDNN_DATA_FLOAT ? 4 : 2;
}

struct shape {
    int rows, columns;
};

/* cuDNN counts each direction as a layer of its own. The matrix after the gates' is the projection,
 * which is empty in a network without one. */
static struct shape matrix_shape(const struct cudnnRNNStruct *network, int layer, int matrix)
{
    if (matrix == 2 * network->gates)
        return (struct shape){network->output < network->hidden ? network->output : 0,
                              network->hidden};
    if (matrix >= network->gates)
        return (struct shape){network->hidden, network->output};
    bool first = layer < network->directions;
    return (struct shape){network->hidden,
                          first ? network->input : network->directions * network->output};
}

/* The bytes from the start of a layer to one of its matrices. */
static size_t matrix_offset(const struct cudnnRNNStruct *network, int layer, int matrix)
{
    size_t elements = 0;
    for (int i = 0; i < matrix; i++) {
        struct shape shape = matrix_shape(network, layer, i);
        elements += (size_t)shape.rows * (size_t)shape.columns;
    }
    return elements * element_size(network);
}

static size_t bias_offset(const struct cudnnRNNStruct *network, int layer, int bias)
{
    return matrix_offset(network, layer, 2 * network->gates + 1) +
           (size_t)bias * (size_t)network->hidden * element_size(network);
}

static size_t layer_offset(const struct cudnnRNNStruct *network, int layer)
{
    size_t bytes = 0;
    for (int i = 0; i < layer; i++)
        bytes += bias_offset(network, i, 2 * network->gates);
    return bytes;
}

cudnnStatus_t cudnnGetRNNWeightSpaceSize(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                         size_t *bytes)
{
    *bytes = layer_offset(network, network->layers * network->directions);
    return CUDNN_STATUS_SUCCESS;
}

/* Either result may be unwanted. A parameter that the network lacks has no address. */
static cudnnStatus_t describe(const struct cudnnRNNStruct *network, struct shape shape,
                              const char *place, cudnnTensorDescriptor_t descriptor, void **address)
{
    if (address)
        *address = shape.rows ? (void *)place : NULL;
    if (!descriptor || !shape.rows)
        return CUDNN_STATUS_SUCCESS;
    const int sizes[] = {1, shape.rows, shape.columns};
    const int strides[] = {shape.rows * shape.columns, shape.columns, 1};
    return cudnnSetTensorNdDescriptor(descriptor, network->type, 3, sizes, strides);
}

cudnnStatus_t cudnnGetRNNWeightParams(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                      int32_t layer, size_t bytes, const void *weights,
                                      int32_t index, cudnnTensorDescriptor_t matrix,
                                      void **matrix_address, cudnnTensorDescriptor_t bias,
                                      void **bias_address)
{
    int layers = network->layers * network->directions;
    if (layer >= layers || index > 2 * network->gates || bytes < layer_offset(network, layers))
        return CUDNN_STATUS_BAD_PARAM;
    const char *start = (const char *)weights + layer_offset(network, layer);
    struct shape bias_shape = {index < 2 * network->gates ? network->hidden : 0, 1};
    return describe(network, matrix_shape(network, layer, index),
                    start + matrix_offset(network, layer, index), matrix, matrix_address)
               ?: describe(network, bias_shape, start + bias_offset(network, layer, index), bias,
                           bias_address);
}

/* One layer's gates at a time while it runs, and every layer's kept for the backward pass. */
cudnnStatus_t cudnnGetRNNTempSpaceSizes(cudnnHandle_t handle, cudnnRNNDescriptor_t network,
                                        cudnnForwardMode_t mode, cudnnRNNDataDescriptor_t x,
                                        size_t *workspace, size_t *kept)
{
    size_t gates = (size_t)network->directions * (size_t)network->gates * (size_t)network->hidden;
    *workspace = x->positions * gates * element_size(network);
    if (kept)
        *kept = mode == CUDNN_FWD_MODE_TRAINING ? (size_t)network->layers * *workspace : 0;
    return CUDNN_STATUS_SUCCESS;
}

/* A pass needs cuDNN's kernels loaded, so the first costs what a first convolution does. */
static cudnnStatus_t run_pass(cudnnHandle_t handle)
{
    return cudnnBackendExecute(handle, NULL, NULL);
}

COMPUTE(cudnnRNNForward, run_pass)
COMPUTE(cudnnRNNBackwardData_v8, run_pass)
COMPUTE(cudnnRNNBackwardWeights_v8, run_pass)
