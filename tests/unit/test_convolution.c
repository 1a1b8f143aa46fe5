#include "shim/report/convolution.h"

#include <limits.h>

#include "tests/unit/figures.h"
#include "tests/unit/unit.h"

enum { FLOAT32, FLOAT64, FLOAT16, INT8, INT32, INT8X4 };

static void expect(const struct convolution *c, enum convolution_rule rule, const char *words)
{
    struct text why = TEXT_ON_STACK(256);
    ck_assert_msg(convolution_check(c, &why) == rule, "not rule %d: %s", rule, why.data);
    assert_says(why.data, words);
}

static void set_types(struct convolution *c, int data, int output, int compute)
{
    c->input.type = c->filter.type = data;
    c->output.type = output;
    c->compute_type = compute;
}

TEST(the_reported_convolution_breaks_no_rule_and_is_shown_as_cudnn_holds_it)
{
    struct convolution c = figures_convolution();
    expect(&c, RULE_NONE, "");
    struct text text = TEXT_ON_STACK(512);
    convolution_format(&c, &text);
    ck_assert_str_eq(text.data,
                     "\n    input       (32,300,882,1) float32, strides (264600,882,1,1)"
                     "\n    filter      (300,300,3,1) float32, NCHW"
                     "\n    output      (32,300,880,1) float32, strides (264000,880,1,1)"
                     "\n    convolution padding (0,0), stride (1,1), dilation (1,1), groups 1, "
                     "computed in float32");
}

TEST(mixed_data_types_break_a_rule_unless_cudnn_has_that_mix)
{
    struct convolution c = figures_convolution();
    c.filter.type = FLOAT16;
    expect(&c, RULE_DATA_TYPES, "the input is float32, so the filter cannot be float16");
    set_types(&c, FLOAT64, FLOAT32, FLOAT64);
    expect(&c, RULE_DATA_TYPES, "the output cannot be float32");
    set_types(&c, FLOAT32, FLOAT32, 77);
    expect(&c, RULE_DATA_TYPES, "the compute type cannot be type 77");
    set_types(&c, FLOAT16, FLOAT16, FLOAT32);
    expect(&c, RULE_NONE, "");
    set_types(&c, INT8, FLOAT32, INT32);
    expect(&c, RULE_NONE, "");
    set_types(&c, 77, 78, 79);
    expect(&c, RULE_NONE, "");
}

TEST(channels_must_match_the_filter_and_its_groups)
{
    struct convolution c = figures_convolution();
    c.groups = 3;
    expect(&c, RULE_CHANNELS, "300 channels, but the filter takes 900 (300 in each of 3 groups)");
    c.filter.dims[1] = 100;
    expect(&c, RULE_NONE, "");
    c.filter.dims[0] = 200;
    expect(&c, RULE_CHANNELS, "200 output channels do not divide into 3 groups");
    c.filter.dims[0] = 30;
    expect(&c, RULE_CHANNELS, "the filter makes 30 channels, but the output has 300");
    c.groups = 0;
    expect(&c, RULE_CHANNELS, "0 groups");
}

TEST(the_output_shape_follows_from_padding_stride_and_dilation)
{
    struct convolution c = figures_convolution();
    c.padding[0] = 4;
    c.stride[0] = 2;
    c.dilation[0] = 3;
    expect(&c, RULE_OUTPUT_SHAPE, "it must be (32,300,442,1), not (32,300,880,1)");
    c.output.dims[2] = 442;
    expect(&c, RULE_NONE, "");
    c.output.dims[0] = 16;
    expect(&c, RULE_OUTPUT_SHAPE, "it must be (32,300,442,1), not (16,300,442,1)");
    c.dilation[0] = INT_MAX;
    expect(&c, RULE_OUTPUT_SHAPE, "the filter spans 4294967295 in dimension 2");
}

TEST(ranks_must_agree)
{
    struct convolution c = figures_convolution();
    c.spatial_rank = 3;
    expect(&c, RULE_RANK, "need a 2-D convolution, not a 3-D one");
    c.filter.rank = 3;
    expect(&c, RULE_RANK, "not 4, 3 and 4");
    c.input.rank = c.output.rank = 3;
    expect(&c, RULE_RANK, "must be 4 or 5, not 3");
}

TEST(strides_must_be_positive_and_keep_elements_apart)
{
    struct convolution c = figures_convolution();
    c.input.strides[3] = 0; /* of a dimension of size 1 */
    expect(&c, RULE_NONE, "");
    c.input.strides[1] = 1; /* channels last */
    c.input.strides[2] = 300;
    expect(&c, RULE_NONE, "");
    c.input.strides[2] = -300;
    expect(&c, RULE_STRIDES, "input's stride of -300 in dimension 2 is not positive");

    c = figures_convolution();
    c.output.strides[1] = 879;
    expect(&c, RULE_STRIDES, "output's stride of 879 in dimension 1 makes elements overlap");
    c.stride[1] = 0;
    expect(&c, RULE_STRIDES, "at least 1");
}

TEST(strides_that_count_vectors_do_not_overlap)
{
    struct convolution c = figures_convolution();
    set_types(&c, INT8X4, INT8X4, INT32);
    c.input.strides[0] /= 4;
    expect(&c, RULE_NONE, "");
}

TEST(missing_descriptors_are_named_and_not_judged)
{
    struct convolution c = figures_convolution();
    c.input.state = DESCRIPTOR_UNREADABLE;
    expect(&c, RULE_UNKNOWN, "could be read");
    c.spatial_rank = 0;
    expect(&c, RULE_UNSET, "the convolution descriptor was never set");
    c.filter.state = DESCRIPTOR_NULL;
    expect(&c, RULE_UNSET, "the filter descriptor is NULL");

    struct text text = TEXT_ON_STACK(512);
    convolution_format(&c, &text);
    assert_says(text.data, "input       unreadable\n    filter      NULL\n");
    assert_says(text.data, "convolution never set");
}
