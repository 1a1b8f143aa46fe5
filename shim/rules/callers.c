#include "shim/rules/callers.h"

#include <string.h>

/* Part of the path of each file that calls the driver or the runtime for a framework. */
static const struct file {
    char part[32];
    enum caller caller;
    bool only_queries; /* its requests are not those of the framework's allocator */
} files[] = {
    {"libc10_cuda", CALLER_PYTORCH, false},
    {"libtorch_python", CALLER_PYTORCH, true},
    {"libtorch_cuda", CALLER_PYTORCH, true},
    {"xla_cuda_plugin", CALLER_XLA, false},
    {"cupy_backends/cuda/api/runtime", CALLER_CUPY, false},
    {"libtensorflow", CALLER_TENSORFLOW, false},
};

const char *caller_name(enum caller caller)
{
    static const char *const names[CALLER_COUNT] = {[CALLER_PYTORCH] = "PyTorch",
                                                    [CALLER_XLA] = "XLA",
                                                    [CALLER_CUPY] = "CuPy",
                                                    [CALLER_TENSORFLOW] = "TensorFlow"};
    return names[caller];
}

static enum caller caller_of(const char *path, bool query)
{
    for (const struct file *file = files; file < files + sizeof files / sizeof *files; file++)
        if ((query || !file->only_queries) && strstr(path, file->part))
            return file->caller;
    return CALLER_OTHER;
}

enum caller caller_of_request(const char *path)
{
    return caller_of(path, false);
}

enum caller caller_of_query(const char *path)
{
    return caller_of(path, true);
}

/* It can have the whole card, because its cache can be had back. Until there is a handle it is
 * kept from half the reserve, since a job that fills the card before that has no cache to give. */
static struct treatment pytorch(const struct circumstances *now)
{
    struct treatment treatment = {.retries = now->pytorch == PYTORCH_CACHING};
    if (now->pytorch != PYTORCH_OTHER && now->can_ask_python) {
        treatment.askable = true;
        treatment.sees_half = true;
        treatment.allowance = now->has_handle ? ALLOW_ALL : ALLOW_ALL_BUT_HALF;
    }
    return treatment;
}

static struct treatment by_code(enum caller caller, const struct circumstances *now)
{
    switch (caller) {
    case CALLER_PYTORCH:
        return pytorch(now);
    case CALLER_XLA:
        return (struct treatment){.fraction = now->xla_fraction};
    case CALLER_CUPY:
        return (struct treatment){.retries = true, .askable = now->can_ask_python};
    default:
        return (struct treatment){0};
    }
}

struct treatment caller_treatment(enum caller caller, const struct circumstances *now)
{
    struct treatment known = by_code(caller, now);
    struct treatment treatment = known;
    if (now->fixed_reserve)
        treatment =
            (struct treatment){.retries = now->retrying_is_loaded, .askable = known.askable};
    treatment.asks_again = known.retries || caller == CALLER_XLA || caller == CALLER_TENSORFLOW;
    treatment.tries_algorithms = caller == CALLER_PYTORCH;
    if (now->lend == LEND_ALL)
        treatment.allowance = ALLOW_ALL;
    return treatment;
}
