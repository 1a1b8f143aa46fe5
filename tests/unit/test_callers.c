#include "shim/rules/callers.h"
#include "tests/unit/unit.h"

#define SITE "/opt/env/lib/python3.11/site-packages/"

static const struct {
    const char *path;
    enum caller request;
    enum caller query;
} files[] = {
    {SITE "torch/lib/libc10_cuda.so", CALLER_PYTORCH, CALLER_PYTORCH},
    {SITE "torch/lib/libtorch_python.so", CALLER_OTHER, CALLER_PYTORCH},
    {SITE "torch/lib/libtorch_cuda.so", CALLER_OTHER, CALLER_PYTORCH},
    {SITE "jax_plugins/xla_cuda12/xla_cuda_plugin.so", CALLER_XLA, CALLER_XLA},
    {SITE "cupy_backends/cuda/api/runtime.cpython-311-x86_64-linux-gnu.so", CALLER_CUPY,
     CALLER_CUPY},
    {SITE "tensorflow/libtensorflow_framework.so.2", CALLER_TENSORFLOW, CALLER_TENSORFLOW},
    {SITE "torch/lib/libc10.so", CALLER_OTHER, CALLER_OTHER},
    {SITE "pygpu/libgpuarray.so.3", CALLER_OTHER, CALLER_OTHER},
    {"", CALLER_OTHER, CALLER_OTHER},
};

TEST_LOOP(a_caller_is_known_by_the_file_of_its_code, sizeof files / sizeof *files)
{
    ck_assert_int_eq(caller_of_request(files[_i].path), files[_i].request);
    ck_assert_int_eq(caller_of_query(files[_i].path), files[_i].query);
}

TEST(only_a_known_caller_has_a_name)
{
    ck_assert_str_eq(caller_name(CALLER_PYTORCH), "PyTorch");
    ck_assert_str_eq(caller_name(CALLER_XLA), "XLA");
    ck_assert_str_eq(caller_name(CALLER_CUPY), "CuPy");
    ck_assert_ptr_null(caller_name(CALLER_OTHER));
}

/* No setting, in a live Python that has loaded PyTorch and would give XLA its default fraction. */
static const struct circumstances usual = {
    .retrying_is_loaded = true, .can_ask_python = true, .xla_fraction = 0.75};

#define assert_treated(caller, now, ...)                           \
    do {                                                           \
        struct treatment got = caller_treatment((caller), &(now)); \
        struct treatment expected = {.allowance = __VA_ARGS__};    \
        ck_assert_int_eq(got.allowance, expected.allowance);       \
        ck_assert_int_eq(got.retries, expected.retries);           \
        ck_assert_int_eq(got.askable, expected.askable);           \
        ck_assert_int_eq(got.sees_half, expected.sees_half);       \
        ck_assert_double_eq(got.fraction, expected.fraction);      \
    } while (0)

TEST(pytorch_leaves_half_the_reserve_until_the_first_handle_and_then_may_take_all)
{
    struct circumstances now = usual;
    assert_treated(CALLER_PYTORCH, now, ALLOW_ALL_BUT_HALF, .retries = true, .askable = true,
                   .sees_half = true);
    now.has_handle = true;
    assert_treated(CALLER_PYTORCH, now, ALLOW_ALL, .retries = true, .askable = true,
                   .sees_half = true);
}

TEST(so_does_its_async_back_end_which_never_asks_twice)
{
    struct circumstances now = usual;
    now.pytorch = PYTORCH_ASYNC;
    now.has_handle = true;
    assert_treated(CALLER_PYTORCH, now, ALLOW_ALL, .askable = true, .sees_half = true);
}

TEST(pytorch_whose_cache_cannot_be_had_back_leaves_the_whole_reserve)
{
    struct circumstances now = {.has_handle = true};
    assert_treated(CALLER_PYTORCH, now, ALLOW_OFFER, .retries = true);
}

TEST(pytorch_without_its_cache_is_like_any_other_caller)
{
    struct circumstances now = usual;
    now.pytorch = PYTORCH_OTHER;
    now.has_handle = true;
    assert_treated(CALLER_PYTORCH, now, ALLOW_OFFER);
}

TEST(an_import_of_torch_changes_nothing_for_other_callers)
{
    assert_treated(CALLER_XLA, usual, ALLOW_OFFER, .fraction = 0.75);
    assert_treated(CALLER_OTHER, usual, ALLOW_OFFER);
}

TEST(cupy_leaves_the_reserve_and_can_be_asked_for_its_cache_in_a_live_python)
{
    struct circumstances now = usual;
    now.has_handle = true;
    assert_treated(CALLER_CUPY, now, ALLOW_OFFER, .retries = true, .askable = true);
    now.can_ask_python = false;
    assert_treated(CALLER_CUPY, now, ALLOW_OFFER, .retries = true);
}

TEST_LOOP(with_a_fixed_reserve_all_are_treated_alike_and_caches_are_still_asked, CALLER_COUNT)
{
    bool has_cache = _i == CALLER_PYTORCH || _i == CALLER_CUPY;
    struct circumstances now = usual;
    now.fixed_reserve = now.has_handle = true;
    assert_treated(_i, now, ALLOW_OFFER, .retries = true, .askable = has_cache);
    now.retrying_is_loaded = false;
    assert_treated(_i, now, ALLOW_OFFER, .askable = has_cache);
}

TEST_LOOP(lend_all_lets_every_caller_take_all_whatever_else_is_set, CALLER_COUNT)
{
    struct circumstances now = usual;
    now.lend = LEND_ALL;
    ck_assert_int_eq(caller_treatment(_i, &now).allowance, ALLOW_ALL);
    now.fixed_reserve = true;
    ck_assert_int_eq(caller_treatment(_i, &now).allowance, ALLOW_ALL);
}

TEST_LOOP(what_a_framework_does_when_refused_depends_on_no_setting, 2)
{
    struct circumstances now = usual;
    now.fixed_reserve = _i;
    for (enum caller caller = 0; caller < CALLER_COUNT; caller++) {
        struct treatment treatment = caller_treatment(caller, &now);
        ck_assert_int_eq(treatment.asks_again, caller != CALLER_OTHER);
        ck_assert_int_eq(treatment.tries_algorithms, caller == CALLER_PYTORCH);
    }
    now.pytorch = PYTORCH_ASYNC;
    ck_assert(!caller_treatment(CALLER_PYTORCH, &now).asks_again);
    ck_assert_str_eq(caller_name(CALLER_TENSORFLOW), "TensorFlow");
}
