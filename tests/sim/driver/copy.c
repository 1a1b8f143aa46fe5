/* Copies and memsets. */
#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/memory.h"

enum copy_rules {
    TO_DEVICE = 1,   /* the target must be memory that the driver knows */
    FROM_DEVICE = 2, /* and so must the source */
    SYNCHRONOUS = 4,
};

static CUresult copy(CUcontext current, CUdeviceptr to, CUdeviceptr from, size_t bytes,
                     CUstream stream, unsigned rules)
{
    TRY(stream_for_work(current, &stream));
    if (!bytes)
        return CUDA_SUCCESS;
    const struct block *target = memory_find(to), *source = memory_find(from);
    REQUIRE(target ? memory_range(to, bytes) != NULL : to && !(rules & TO_DEVICE));
    REQUIRE(source ? memory_range(from, bytes) != NULL : from && !(rules & FROM_DEVICE));
    bool pageable = !target || !source;
    bool with_host = pageable || target->kind == BLOCK_HOST || source->kind == BLOCK_HOST;
    CUcontext context = stream->object.context;
    struct work work = {.kind = WORK_COPY, .to = to, .from = from, .bytes = bytes};
    if (capture_of(stream) || !(pageable || (rules & SYNCHRONOUS && with_host))) {
        work_submit(stream, &work);
        return CUDA_SUCCESS;
    }
    /* The caller's own thread touches the caller's memory, as a race detector expects. */
    work.serial = target ? target->serial : 0;
    uint64_t turn = work_submit(stream, &(struct work){0});
    work_wait(WAIT_NUMBER, &turn);
    TRY(context_usable(context));
    work_run(context, &work);
    return CUDA_SUCCESS;
}

/* A copy's two entry points. `To` and `From` are the types of its addresses. */
#define COPY(now, later, To, From, rules)                                                \
    CUresult now(To to, From from, size_t bytes)                                         \
    {                                                                                    \
        ENTER(now, NEEDS_CONTEXT);                                                       \
        return copy(call.context, (uintptr_t)to, (uintptr_t)from, bytes, NULL,           \
                    (rules) | SYNCHRONOUS);                                              \
    }                                                                                    \
    CUresult later(To to, From from, size_t bytes, CUstream stream)                      \
    {                                                                                    \
        ENTER(later, NEEDS_LOCK);                                                        \
        return copy(call.context, (uintptr_t)to, (uintptr_t)from, bytes, stream, rules); \
    }

COPY(cuMemcpy, cuMemcpyAsync, CUdeviceptr, CUdeviceptr, 0)
COPY(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2, CUdeviceptr, const void *, TO_DEVICE)
COPY(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, void *, CUdeviceptr, FROM_DEVICE)
COPY(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2, CUdeviceptr, CUdeviceptr, TO_DEVICE | FROM_DEVICE)

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream)
{
    ENTER(cuMemcpyPeerAsync, NEEDS_LOCK);
    TRY(context_usable(to_context));
    TRY(context_usable(from_context));
    return copy(call.context, to, from, bytes, stream, TO_DEVICE | FROM_DEVICE);
}

static CUresult set(CUcontext current, CUdeviceptr to, uint32_t value, uint32_t width, size_t count,
                    CUstream stream)
{
    TRY(stream_for_work(current, &stream));
    if (!count)
        return CUDA_SUCCESS;
    REQUIRE(to % width == 0 && count <= SIZE_MAX / width && memory_range(to, count * width));
    struct work work = {
        .kind = WORK_SET, .to = to, .bytes = count * width, .value = value, .width = width};
    work_submit(stream, &work);
    return CUDA_SUCCESS;
}

/* Even the form without a stream returns before it has run, as the real one does. */
#define SET(now, later, Value)                                                 \
    CUresult now(CUdeviceptr to, Value value, size_t count)                    \
    {                                                                          \
        ENTER(now, NEEDS_CONTEXT);                                             \
        return set(call.context, to, value, sizeof value, count, NULL);        \
    }                                                                          \
    CUresult later(CUdeviceptr to, Value value, size_t count, CUstream stream) \
    {                                                                          \
        ENTER(later, NEEDS_LOCK);                                              \
        return set(call.context, to, value, sizeof value, count, stream);      \
    }

SET(cuMemsetD8_v2, cuMemsetD8Async, unsigned char)
SET(cuMemsetD16_v2, cuMemsetD16Async, unsigned short)
SET(cuMemsetD32_v2, cuMemsetD32Async, unsigned)

CUresult cuStreamWriteValue32_v2(CUstream stream, CUdeviceptr to, cuuint32_t value, unsigned flags)
{
    ENTER(cuStreamWriteValue32_v2, NEEDS_LOCK);
    REQUIRE(flags <= CU_STREAM_WRITE_VALUE_NO_MEMORY_BARRIER);
    return set(call.context, to, value, sizeof value, 1, stream);
}
