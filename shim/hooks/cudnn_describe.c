#include "shim/hooks/cudnn_describe.h"

#include <errno.h>

#include "shim/base/loader.h"

/* Asked for more, cuDNN answers NOT_SUPPORTED. */
enum { MAX_SPATIAL_RANK = CONVOLUTION_MAX_RANK - 2 };

static enum descriptor_state state_after(int status, int rank, int max_rank)
{
    return status == 0 && rank >= 0 && rank <= max_rank ? DESCRIPTOR_READ : DESCRIPTOR_UNREADABLE;
}

/* A NULL descriptor is never passed on: the complaint would join the framework's error string. */
static enum descriptor_state read_tensor(const void *code, void *descriptor, struct tensor *tensor)
{
    if (!descriptor)
        return DESCRIPTOR_NULL;
    int (*get)(void *, int, int *, int *, int *, int *) =
        loader_sibling(code, "cudnnGetTensorNdDescriptor");
    if (!get)
        return DESCRIPTOR_UNREADABLE;
    int status = get(descriptor, CONVOLUTION_MAX_RANK, &tensor->type, &tensor->rank, tensor->dims,
                     tensor->strides);
    return state_after(status, tensor->rank, CONVOLUTION_MAX_RANK);
}

static enum descriptor_state read_filter(const void *code, void *descriptor, struct tensor *filter)
{
    if (!descriptor)
        return DESCRIPTOR_NULL;
    int (*get)(void *, int, int *, int *, int *, int *) =
        loader_sibling(code, "cudnnGetFilterNdDescriptor");
    if (!get)
        return DESCRIPTOR_UNREADABLE;
    int status = get(descriptor, CONVOLUTION_MAX_RANK, &filter->type, &filter->format,
                     &filter->rank, filter->dims);
    return state_after(status, filter->rank, CONVOLUTION_MAX_RANK);
}

static enum descriptor_state read_convolution(const void *code, void *descriptor,
                                              struct convolution *c)
{
    if (!descriptor)
        return DESCRIPTOR_NULL;
    int (*get)(void *, int, int *, int *, int *, int *, int *, int *) =
        loader_sibling(code, "cudnnGetConvolutionNdDescriptor");
    int (*get_groups)(void *, int *) = loader_sibling(code, "cudnnGetConvolutionGroupCount");
    c->groups = 1; /* there were no groups before cuDNN 7 */
    if (!get || (get_groups && get_groups(descriptor, &c->groups) != 0))
        return DESCRIPTOR_UNREADABLE;
    int mode;
    int status = get(descriptor, MAX_SPATIAL_RANK, &c->spatial_rank, c->padding, c->stride,
                     c->dilation, &mode, &c->compute_type);
    return state_after(status, c->spatial_rank, MAX_SPATIAL_RANK);
}

struct convolution cudnn_describe(const void *code, void *input, void *filter, void *convolution,
                                  void *output)
{
    int saved_errno = errno;
    struct convolution c = {0};
    c.input.state = read_tensor(code, input, &c.input);
    c.filter.state = read_filter(code, filter, &c.filter);
    c.output.state = read_tensor(code, output, &c.output);
    c.state = read_convolution(code, convolution, &c);
    errno = saved_errno;
    return c;
}
