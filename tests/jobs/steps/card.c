/* Steps that choose a card or a context, and that look at its memory. */
#include "tests/jobs/common/card.h"

#include "tests/jobs/common/libraries.h"
#include "tests/jobs/common/work.h"
#include "tests/jobs/steps/steps.h"

#include <stdio.h>

static void prepare_scratch(void)
{
    if (!steps.scratch)
        steps.scratch = work_pinned(LIBRARIES_SCRATCH);
}

static void use_device(const char *ordinal)
{
    card_use(steps_number(ordinal));
    prepare_scratch();
}

void steps_need_card(void)
{
    if (!steps.scratch)
        use_device("0");
}

static void use_driver(const char *ordinal)
{
    CUdevice device = card_numbered(*ordinal ? steps_number(ordinal) : 0);
    CUcontext context = NULL;
    DRIVER(cuDevicePrimaryCtxRetain, &context, device);
    DRIVER(cuCtxSetCurrent, context);
    steps.by_driver = true;
    prepare_scratch();
}

static void use_new_context(const char *ordinal)
{
    card_new_context(*ordinal ? steps_number(ordinal) : 0);
    prepare_scratch();
}

static void use_green_context(const char *unused)
{
    (void)unused;
#if CUDA_VERSION >= 12040
    CUdevice device = card_current();
    CUdevResource processors;
    CUdevResourceDesc resources = NULL;
    CUgreenCtx green = NULL;
    CUcontext context = NULL;
    DRIVER(cuDeviceGetDevResource, device, &processors, CU_DEV_RESOURCE_TYPE_SM);
    DRIVER(cuDevResourceGenerateDesc, &resources, &processors, 1);
    DRIVER(cuGreenCtxCreate, &green, resources, device, CU_GREEN_CTX_DEFAULT_STREAM);
    DRIVER(cuCtxFromGreenCtx, &context, green);
    DRIVER(cuCtxSetCurrent, context);
#else
    job_stop(JOB_SKIPPED, "green contexts need CUDA 12.4");
#endif
}

static void reset(const char *unused)
{
    (void)unused;
    RUNTIME(cudaDeviceReset);
    steps.scratch = NULL;
    steps.block_count = 0;
}

struct card_memory steps_shown(void)
{
    if (!steps.by_driver)
        return card_shown();
    struct card_memory memory = {0};
    DRIVER(cuMemGetInfo, &memory.free, &memory.total);
    return memory;
}

static void show(const char *unused)
{
    (void)unused;
    size_t device_total = 0;
    struct card_memory shown = steps_shown();
    DRIVER(cuDeviceTotalMem, &device_total, card_current());
    printf("free=%zu total=%zu device_total=%zu\n", shown.free, shown.total, device_total);
}

static void say(const char *text)
{
    printf("%-42s %9zu MiB %9zu MiB\n", text, steps_shown().free / MIB,
           card_actual(card_current()).free / MIB);
}

/* No hook sees this allocation: the driver makes it inside the call, for every resident thread. */
static void grow_stack(const char *size)
{
    size_t stack = 0;
    DRIVER(cuCtxGetLimit, &stack, CU_LIMIT_STACK_SIZE);
    DRIVER(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, stack + steps_size(size) / card_resident_threads());
}

const struct step steps_card[] = {
    {"device=N", use_device, STEP_ANYWHERE, "go on with card N; the default is 0"},
    {"driver[=N]", use_driver, STEP_ANYWHERE, "the same, and use the driver's API from here on"},
    {"context[=N]", use_new_context, STEP_ANYWHERE, "go on in a new, non-primary context"},
    {"green", use_green_context, STEP_ON_CARD, "go on in a new green context"},
    {"reset", reset, STEP_ON_CARD, "cudaDeviceReset"},
    {"show", show, STEP_ON_CARD, "print free=, total= and device_total=, in bytes"},
    {"say=TEXT", say, STEP_ON_CARD, "print TEXT, and free memory as CUDA and as NVML show it"},
    {"stack=SIZE", grow_stack, STEP_ON_CARD, "have the driver take SIZE more for threads' stacks"},
    {0},
};
