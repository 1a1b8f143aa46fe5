/* Green contexts: they share the primary context's memory and have their own streams. */
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/device.h"
#include "tests/sim/driver/work.h"

/* A descriptor stands for some multiprocessors. Which ones makes no difference here. */
static struct CUdevResourceDesc_st {
    char unused;
} descriptor;

static CUdevResource multiprocessors(unsigned count)
{
    return (CUdevResource){.type = CU_DEV_RESOURCE_TYPE_SM, .sm = {.smCount = count}};
}

CUresult cuDeviceGetDevResource(CUdevice device, CUdevResource *resource, CUdevResourceType type)
{
    ENTER(cuDeviceGetDevResource, NEEDS_INIT);
    TRY(device_check(device));
    REQUIRE(resource && type == CU_DEV_RESOURCE_TYPE_SM);
    *resource = multiprocessors(MULTIPROCESSORS);
    return CUDA_SUCCESS;
}

CUresult cuDevSmResourceSplitByCount(CUdevResource *groups, unsigned *count,
                                     const CUdevResource *input, CUdevResource *remaining,
                                     unsigned flags, unsigned minimum)
{
    ENTER(cuDevSmResourceSplitByCount, NEEDS_INIT);
    (void)flags;
    REQUIRE(count && input && minimum <= input->sm.smCount);
    unsigned all = input->sm.smCount, each = minimum ? minimum : 1;
    if (!groups || *count > all / each)
        *count = all / each;
    for (unsigned i = 0; groups && i < *count; i++)
        groups[i] = multiprocessors(each);
    if (remaining)
        *remaining = multiprocessors(all - *count * each);
    return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc *result, CUdevResource *resources,
                                   unsigned count)
{
    ENTER(cuDevResourceGenerateDesc, NEEDS_INIT);
    REQUIRE(result && resources && count);
    *result = &descriptor;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc resources, CUdevice device,
                          unsigned flags)
{
    ENTER(cuGreenCtxCreate, NEEDS_LOCK);
    REQUIRE(green && resources == &descriptor && flags == CU_GREEN_CTX_DEFAULT_STREAM);
    CUcontext primary;
    TRY(context_retain_primary(device, &primary));
    CUcontext context = context_new(CONTEXT_GREEN, device);
    context_give_id(context);
    *green = (CUgreenCtx)context;
    return CUDA_SUCCESS;
}

static CUresult from_green(CUgreenCtx green, CUcontext *context)
{
    REQUIRE(green && context);
    *context = (CUcontext)green;
    if ((*context)->kind != CONTEXT_GREEN)
        return CUDA_ERROR_INVALID_CONTEXT;
    return (*context)->id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green)
{
    ENTER(cuCtxFromGreenCtx, NEEDS_INIT);
    return from_green(green, context);
}

CUresult cuGreenCtxDestroy(CUgreenCtx green)
{
    ENTER(cuGreenCtxDestroy, NEEDS_LOCK);
    CUcontext context;
    TRY(from_green(green, &context));
    work_wait(WAIT_CONTEXT, context);
    context->id = 0;
    return context_release_primary(context->device);
}

CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx green, unsigned flags, int priority)
{
    ENTER(cuGreenCtxStreamCreate, NEEDS_LOCK);
    CUcontext context;
    TRY(from_green(green, &context));
    TRY(context_usable(context));
    REQUIRE(flags == CU_STREAM_NON_BLOCKING);
    return stream_create(context, stream, flags, priority);
}
