/* Reads a convolution's descriptors back from cuDNN. For use only after a call has failed. */
#pragma once

#include "shim/report/convolution.h"

/*
 * `code` is the real cuDNN function that failed: the getters come from the same cuDNN. The
 * descriptors are x, w, the convolution and y, or their gradients; note that the backward calls
 * take them in other orders. Any may be NULL. Leaves cuDNN's last error string for the framework.
 */
struct convolution cudnn_describe(const void *code, void *input, void *filter, void *convolution,
                                  void *output);
