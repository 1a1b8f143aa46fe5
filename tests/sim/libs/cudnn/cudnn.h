/* The inside of the stand-in cuDNN. Versions 8 and 9 differ only in version8.c and version9.c. */
#pragma once

#include "tests/sim/libs/library.h"

enum { MAX_RANK = 8 };

struct cudnnTensorStruct {
    cudnnDataType_t type;
    int rank;
    int sizes[MAX_RANK], strides[MAX_RANK];
};

struct cudnnFilterStruct {
    cudnnDataType_t type;
    cudnnTensorFormat_t format;
    int rank;
    int sizes[MAX_RANK];
};

struct cudnnConvolutionStruct {
    cudnnDataType_t type;
    cudnnConvolutionMode_t mode;
    int groups;
    int rank; /* of the space, without batch and channels */
    int pads[MAX_RANK], strides[MAX_RANK], dilations[MAX_RANK];
};

/* This version's number for a failure, given version 9's. Version 9 keeps the reason for
 * cudnnGetLastErrorString. */
cudnnStatus_t cudnn_fail(cudnnStatus_t status, const char *reason);

/* The version that CUSIM_CUDNN_VERSION overrides. */
extern const size_t cudnn_default_version;

/* The status with which CUSIM_BROKEN fails `call`, `status` unless it names one; else success. */
cudnnStatus_t cudnn_broken(const char *call, cudnnStatus_t status);

/* Runs the convolution named `call`. */
cudnnStatus_t cudnn_convolve(const char *call, cudnnHandle_t handle);

/* What every algorithm but the first needs. */
size_t cudnn_workspace(void);

#define REQUIRE(condition)                                         \
    do {                                                           \
        if (!(condition))                                          \
            return cudnn_fail(CUDNN_STATUS_BAD_PARAM, #condition); \
    } while (0)
