#include "shim/report/convolution.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>

/* The first values of cudnnDataType_t, which have been the same since each was introduced. */
enum { FLOAT32, FLOAT64, FLOAT16, INT8, INT32, INT8X4, UINT8, UINT8X4, INT8X32, BFLOAT16, TYPES };

#define BIT(type) (1U << (type))

/* For each type of input, the types that may go with it. */
static const struct {
    const char *name;
    unsigned filter, output, compute;
    bool vector; /* strides count vectors of channels, not elements */
} types[TYPES] = {
    [FLOAT32] = {"float32", BIT(FLOAT32), BIT(FLOAT32), BIT(FLOAT32), false},
    [FLOAT64] = {"float64", BIT(FLOAT64), BIT(FLOAT64), BIT(FLOAT64), false},
    [FLOAT16] = {"float16", BIT(FLOAT16), BIT(FLOAT16), BIT(FLOAT16) | BIT(FLOAT32), false},
    [BFLOAT16] = {"bfloat16", BIT(BFLOAT16), BIT(BFLOAT16), BIT(FLOAT32), false},
    [INT8] = {"int8", BIT(INT8), BIT(INT8) | BIT(FLOAT32), BIT(INT32), false},
    [UINT8] = {"uint8", BIT(INT8), BIT(INT8) | BIT(FLOAT32), BIT(INT32), false},
    [INT8X4] = {"int8x4", BIT(INT8X4), BIT(INT8X4) | BIT(FLOAT32), BIT(INT32), true},
    [UINT8X4] = {"uint8x4", BIT(INT8X4), BIT(INT8X4) | BIT(FLOAT32), BIT(INT32), true},
    [INT8X32] = {"int8x32", BIT(INT8X32), BIT(INT8X32) | BIT(FLOAT32), BIT(INT32), true},
    [INT32] = {"int32", 0, 0, 0, false},
};

/* Positions in `dims`. A filter has its output channels where a tensor has its batch. */
enum { BATCH, CHANNELS, SPATIAL };

static bool known(int type)
{
    return type >= 0 && type < TYPES;
}

static void add_type(struct text *text, int type)
{
    if (known(type))
        text_add(text, types[type].name);
    else
        text_format(text, "type %d", type);
}

static void add_list(struct text *text, const int *values, int count)
{
    text_add(text, "(");
    for (int i = 0; i < count; i++)
        text_format(text, i ? ",%d" : "%d", values[i]);
    text_add(text, ")");
}

/* Each rule returns whether it is kept, may count on those before it, and says why when not. */

static bool is_set(const char *name, enum descriptor_state state, int rank, struct text *why)
{
    if (state == DESCRIPTOR_NULL)
        text_format(why, "set-up: the %s descriptor is NULL.", name);
    else if (state == DESCRIPTOR_READ && rank == 0)
        text_format(why, "set-up: the %s descriptor was never set.", name);
    else
        return true;
    return false;
}

static bool all_set(const struct convolution *c, struct text *why)
{
    return is_set("input", c->input.state, c->input.rank, why) &&
           is_set("filter", c->filter.state, c->filter.rank, why) &&
           is_set("output", c->output.state, c->output.rank, why) &&
           is_set("convolution", c->state, c->spatial_rank, why);
}

static bool all_read(const struct convolution *c, struct text *why)
{
    if (c->input.state == DESCRIPTOR_READ && c->filter.state == DESCRIPTOR_READ &&
        c->output.state == DESCRIPTOR_READ && c->state == DESCRIPTOR_READ)
        return true;
    text_add(why, "not every descriptor could be read back.");
    return false;
}

static bool ranks_agree(const struct convolution *c, struct text *why)
{
    int rank = c->input.rank;
    if (c->filter.rank != rank || c->output.rank != rank)
        text_format(why, "rank: input, filter and output must have the same, not %d, %d and %d.",
                    rank, c->filter.rank, c->output.rank);
    else if (rank != SPATIAL + 2 && rank != SPATIAL + 3)
        text_format(why, "rank: it must be 4 or 5, not %d. Give a 1-D convolution a width of 1.",
                    rank);
    else if (c->spatial_rank != rank - SPATIAL)
        text_format(why, "rank: tensors of rank %d need a %d-D convolution, not a %d-D one.", rank,
                    rank - SPATIAL, c->spatial_rank);
    else
        return true;
    return false;
}

static bool type_fits(int input, unsigned allowed, int type, const char *role, struct text *why)
{
    if (known(type) && (allowed & BIT(type)))
        return true;
    text_format(why, "data types: the input is %s, so the %s cannot be ", types[input].name, role);
    add_type(why, type);
    text_add(why, ".");
    return false;
}

static bool types_agree(const struct convolution *c, struct text *why)
{
    int input = c->input.type;
    if (!known(input))
        return true; /* newer than this table, and so are its rules */
    return type_fits(input, types[input].filter, c->filter.type, "filter", why) &&
           type_fits(input, types[input].output, c->output.type, "output", why) &&
           type_fits(input, types[input].compute, c->compute_type, "compute type", why);
}

static bool channels_agree(const struct convolution *c, struct text *why)
{
    int64_t taken = (int64_t)c->filter.dims[CHANNELS] * c->groups;
    int made = c->filter.dims[BATCH];
    if (c->groups < 1 || c->input.dims[CHANNELS] != taken)
        text_format(why,
                    "channels and groups: the input has %d channels, but the filter takes %" PRId64
                    " (%d in each of %d group%s).",
                    c->input.dims[CHANNELS], taken, c->filter.dims[CHANNELS], c->groups,
                    c->groups == 1 ? "" : "s");
    else if (made % c->groups != 0)
        text_format(why, "channels and groups: %d output channels do not divide into %d groups.",
                    made, c->groups);
    else if (c->output.dims[CHANNELS] != made)
        text_format(why,
                    "channels and groups: the filter makes %d channels, but the output has %d.",
                    made, c->output.dims[CHANNELS]);
    else
        return true;
    return false;
}

static bool output_fits(const struct convolution *c, struct text *why)
{
    int dims[CONVOLUTION_MAX_RANK] = {c->input.dims[BATCH], c->filter.dims[BATCH]};
    bool same = dims[BATCH] == c->output.dims[BATCH];
    for (int i = 0; i < c->spatial_rank; i++) {
        int64_t padded = c->input.dims[SPATIAL + i] + 2 * (int64_t)c->padding[i];
        int64_t span = ((int64_t)c->filter.dims[SPATIAL + i] - 1) * c->dilation[i] + 1;
        if (span > padded) {
            text_format(why,
                        "output shape: there is none, since the filter spans %" PRId64
                        " in dimension %d and the padded input only %" PRId64 ".",
                        span, SPATIAL + i, padded);
            return false;
        }
        dims[SPATIAL + i] = (int)((padded - span) / c->stride[i] + 1);
        same &= dims[SPATIAL + i] == c->output.dims[SPATIAL + i];
    }
    if (same)
        return true;
    text_add(why, "output shape: it must be ");
    add_list(why, dims, c->output.rank);
    text_add(why, ", not ");
    add_list(why, c->output.dims, c->output.rank);
    text_add(why, ".");
    return false;
}

/* Whether one step in dimension `outer` lands inside what a dimension with a smaller stride spans.
 */
static bool overlaps(const struct tensor *tensor, int outer)
{
    for (int i = 0; i < tensor->rank; i++) {
        int64_t last = ((int64_t)tensor->dims[i] - 1) * tensor->strides[i];
        if (i != outer && tensor->strides[i] <= tensor->strides[outer] &&
            last >= tensor->strides[outer])
            return true;
    }
    return false;
}

static bool tensor_strides_fit(const char *name, const struct tensor *tensor, struct text *why)
{
    bool vector = known(tensor->type) && types[tensor->type].vector;
    for (int i = 0; i < tensor->rank; i++) {
        if (tensor->dims[i] == 1)
            continue; /* no step is ever taken, so any stride will do */
        const char *fault = tensor->strides[i] < 1           ? "is not positive"
                            : !vector && overlaps(tensor, i) ? "makes elements overlap"
                                                             : NULL;
        if (fault) {
            text_format(why,
                        "strides: the %s's stride of %d in dimension %d %s. Make it contiguous.",
                        name, tensor->strides[i], i, fault);
            return false;
        }
    }
    return true;
}

static bool strides_fit(const struct convolution *c, struct text *why)
{
    for (int i = 0; i < c->spatial_rank; i++) {
        if (c->stride[i] < 1 || c->dilation[i] < 1) {
            text_add(why, "strides: the convolution's stride and dilation must be at least 1.");
            return false;
        }
    }
    return tensor_strides_fit("input", &c->input, why) &&
           tensor_strides_fit("output", &c->output, why);
}

enum convolution_rule convolution_check(const struct convolution *convolution, struct text *why)
{
    static const struct {
        enum convolution_rule rule;
        bool (*kept)(const struct convolution *, struct text *);
    } rules[] = {
        {RULE_UNSET, all_set},
        {RULE_UNKNOWN, all_read},
        {RULE_RANK, ranks_agree},
        {RULE_DATA_TYPES, types_agree},
        {RULE_CHANNELS, channels_agree},
        {RULE_STRIDES, strides_fit},
        {RULE_OUTPUT_SHAPE, output_fits},
    };
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (!rules[i].kept(convolution, why))
            return rules[i].rule;
    return RULE_NONE;
}

/* Starts a descriptor's line, and returns whether there is more to say. */
static bool add_label(struct text *text, const char *name, enum descriptor_state state, int rank)
{
    const char *absent = state == DESCRIPTOR_NULL         ? "NULL"
                         : state == DESCRIPTOR_UNREADABLE ? "unreadable"
                         : rank == 0                      ? "never set"
                                                          : "";
    text_format(text, "\n    %-12s%s", name, absent);
    return !*absent;
}

static bool add_tensor(struct text *text, const char *name, const struct tensor *tensor)
{
    if (!add_label(text, name, tensor->state, tensor->rank))
        return false;
    add_list(text, tensor->dims, tensor->rank);
    text_add(text, " ");
    add_type(text, tensor->type);
    return true;
}

static void add_strided(struct text *text, const char *name, const struct tensor *tensor)
{
    if (add_tensor(text, name, tensor)) {
        text_add(text, ", strides ");
        add_list(text, tensor->strides, tensor->rank);
    }
}

void convolution_format(const struct convolution *convolution, struct text *text)
{
    static const char *const formats[] = {"NCHW", "NHWC", "NCHW_VECT_C"};
    unsigned format = (unsigned)convolution->filter.format;

    add_strided(text, "input", &convolution->input);
    if (add_tensor(text, "filter", &convolution->filter) &&
        format < sizeof formats / sizeof *formats)
        text_format(text, ", %s", formats[format]);
    add_strided(text, "output", &convolution->output);
    if (add_label(text, "convolution", convolution->state, convolution->spatial_rank)) {
        text_add(text, "padding ");
        add_list(text, convolution->padding, convolution->spatial_rank);
        text_add(text, ", stride ");
        add_list(text, convolution->stride, convolution->spatial_rank);
        text_add(text, ", dilation ");
        add_list(text, convolution->dilation, convolution->spatial_rank);
        text_format(text, ", groups %d, computed in ", convolution->groups);
        add_type(text, convolution->compute_type);
    }
}
