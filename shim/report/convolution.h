/* A convolution's descriptors as cuDNN holds them, and the rules that they must keep. Pure. */
#pragma once

#include "shim/base/text.h"

enum { CONVOLUTION_MAX_RANK = 8 }; /* CUDNN_DIM_MAX */

enum descriptor_state {
    DESCRIPTOR_UNREADABLE, /* cuDNN has no getter for it, or the getter failed */
    DESCRIPTOR_NULL,       /* the caller passed NULL */
    DESCRIPTOR_READ,       /* with rank 0 if it was created and never set */
};

/* Dimensions are in cuDNN's order, whatever the layout: batch, channels, then the spatial ones. */
struct tensor {
    enum descriptor_state state;
    int type; /* cudnnDataType_t */
    int rank;
    int dims[CONVOLUTION_MAX_RANK];
    int strides[CONVOLUTION_MAX_RANK]; /* a filter has none */
    int format;                        /* cudnnTensorFormat_t; only a filter has one */
};

struct convolution {
    struct tensor input, filter, output; /* x, w and y, or their gradients */

    enum descriptor_state state; /* of the convolution descriptor, which holds the following */
    int compute_type;
    int groups;
    int spatial_rank;
    int padding[CONVOLUTION_MAX_RANK];
    int stride[CONVOLUTION_MAX_RANK];
    int dilation[CONVOLUTION_MAX_RANK];
};

enum convolution_rule {
    RULE_NONE,    /* all are kept */
    RULE_UNKNOWN, /* a descriptor could not be read */
    RULE_UNSET,
    RULE_RANK,
    RULE_DATA_TYPES,
    RULE_CHANNELS,
    RULE_OUTPUT_SHAPE,
    RULE_STRIDES,
};

/* Returns the first rule broken, and adds to `why` a sentence that says how. */
enum convolution_rule convolution_check(const struct convolution *convolution, struct text *why);

/* Adds the four descriptors, each on a new, indented line. */
void convolution_format(const struct convolution *convolution, struct text *text);
