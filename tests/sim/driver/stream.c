/* Streams and events. */
#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/memory.h"

enum { HIGHEST_PRIORITY = -5 };

struct CUevent_st {
    struct object object;
    unsigned flags;
    uint64_t work;    /* the number of the work that it stands for */
    uint64_t capture; /* the id of the capture in which it was last recorded, or 0 */
    double time;      /* of the call that recorded it; 0 if none has */
};

static CUstream stream_new(CUcontext context, size_t cost)
{
    static unsigned long long last_id;
    CUstream stream = object_new(OBJECT_STREAM, sizeof *stream, context, cost);
    if (stream)
        stream->id = ++last_id;
    return stream;
}

CUresult stream_create(CUcontext context, CUstream *result, unsigned flags, int priority)
{
    REQUIRE(result && flags <= CU_STREAM_NON_BLOCKING);
    CUstream stream = stream_new(context, config.stream);
    if (!stream)
        return CUDA_ERROR_OUT_OF_MEMORY;
    stream->flags = flags;
    stream->priority = priority > 0 ? 0 : priority < HIGHEST_PRIORITY ? HIGHEST_PRIORITY : priority;
    *result = stream;
    return CUDA_SUCCESS;
}

/* The legacy stream if `thread` is NULL. */
static CUstream default_stream(CUcontext context, const struct thread *thread)
{
    CUstream *link = &context->default_streams;
    while (*link && (*link)->thread != thread)
        link = &(*link)->next_default;
    if (!*link) {
        *link = stream_new(context, 0);
        (*link)->thread = thread;
        (*link)->legacy = !thread;
    }
    return *link;
}

static bool is_default(CUstream stream)
{
    return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

CUresult stream_resolve(CUcontext current, CUstream *stream)
{
    if (!is_default(*stream)) {
        TRY(object_check(*stream, OBJECT_STREAM));
        return context_usable((*stream)->object.context);
    }
    TRY(context_usable(current));
    const struct thread *thread = thread_self();
    bool per_thread = *stream ? *stream == CU_STREAM_PER_THREAD : thread->per_thread;
    *stream = default_stream(current, per_thread ? thread : NULL);
    return CUDA_SUCCESS;
}

CUresult stream_for_work(CUcontext current, CUstream *stream)
{
    TRY(stream_resolve(current, stream));
    return capture_admit(*stream);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    ENTER(cuStreamCreateWithPriority, NEEDS_CONTEXT);
    return stream_create(call.context, stream, flags, priority);
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    ENTER(cuStreamDestroy_v2, NEEDS_LOCK);
    return is_default(stream) ? CUDA_ERROR_INVALID_HANDLE : object_release(stream, OBJECT_STREAM);
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    ENTER(cuCtxGetStreamPriorityRange, NEEDS_CURRENT);
    if (least)
        *least = 0;
    if (greatest)
        *greatest = HIGHEST_PRIORITY;
    return CUDA_SUCCESS;
}

/* An entry point that reads one field of a stream. */
#define GETTER(symbol, Pointer, field)              \
    CUresult symbol(CUstream stream, Pointer value) \
    {                                               \
        ENTER(symbol, NEEDS_LOCK);                  \
        TRY(stream_resolve(call.context, &stream)); \
        REQUIRE(value);                             \
        *value = stream->field;                     \
        return CUDA_SUCCESS;                        \
    }

GETTER(cuStreamGetFlags, unsigned *, flags)
GETTER(cuStreamGetPriority, int *, priority)
GETTER(cuStreamGetId, unsigned long long *, id)
GETTER(cuStreamGetCtx, CUcontext *, object.context)
GETTER(cuStreamGetDevice, CUdevice *, object.context->device)

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    ENTER(cuStreamGetCtx_v2, NEEDS_LOCK);
    TRY(stream_resolve(call.context, &stream));
    CUcontext own = stream->object.context;
    if (context)
        *context = own->owner;
    if (green)
        *green = own->kind == CONTEXT_GREEN ? (CUgreenCtx)own : NULL;
    return CUDA_SUCCESS;
}

static CUresult stream_for_waiting(CUcontext current, CUstream *stream, const char *name)
{
    TRY(stream_for_work(current, stream));
    struct capture *capture = capture_of(*stream);
    return capture ? capture_invalidate(capture, name) : capture_forbid(name);
}

CUresult cuStreamQuery(CUstream stream)
{
    ENTER(cuStreamQuery, NEEDS_LOCK);
    TRY(stream_for_waiting(call.context, &stream, "cuStreamQuery"));
    return work_last(WAIT_STREAM, stream) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER(cuStreamSynchronize, NEEDS_LOCK);
    TRY(stream_for_waiting(call.context, &stream, "cuStreamSynchronize"));
    CUcontext context = stream->object.context;
    work_wait(WAIT_STREAM, stream);
    ordered_synchronized();
    return context_usable(context);
}

CUresult cuEventCreate(CUevent *result, unsigned flags)
{
    ENTER(cuEventCreate, NEEDS_CONTEXT);
    REQUIRE(result && flags < 2 * CU_EVENT_INTERPROCESS);
    CUevent event = object_new(OBJECT_EVENT, sizeof *event, call.context, config.event);
    if (!event)
        return CUDA_ERROR_OUT_OF_MEMORY;
    event->flags = flags;
    *result = event;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    ENTER(cuEventDestroy_v2, NEEDS_LOCK);
    return object_release(event, OBJECT_EVENT);
}

static CUresult check_recordable(CUevent event, CUcontext context)
{
    TRY(object_check(event, OBJECT_EVENT));
    return event->object.context->owner == context->owner ? CUDA_SUCCESS
                                                          : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    ENTER(cuEventRecordWithFlags, NEEDS_LOCK);
    TRY(stream_for_work(call.context, &stream));
    TRY(check_recordable(event, stream->object.context));
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL);
    event->capture = capture_of(stream) ? stream->capture : 0;
    event->time = work_now_ms();
    event->work = event->capture ? 0 : work_submit(stream, &(struct work){0});
    return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    ENTER(cuCtxRecordEvent, NEEDS_LOCK);
    TRY(context_usable(context));
    TRY(check_recordable(event, context));
    TRY(capture_forbid_in(context, "cuCtxRecordEvent"));
    event->capture = 0;
    event->time = work_now_ms();
    /* A stream of its own waits for each pending item in turn, and holds up nothing else. */
    CUstream follower = stream_new(context, 0);
    follower->flags = CU_STREAM_NON_BLOCKING;
    event->work = work_follow(follower, context);
    object_destroy(follower);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER(cuStreamWaitEvent, NEEDS_LOCK);
    TRY(stream_for_work(call.context, &stream));
    TRY(object_check(event, OBJECT_EVENT));
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL);
    if (!capture_with_id(event->capture)) {
        if (!capture_of(stream))
            work_submit(stream, &(struct work){.after = event->work});
    } else if (stream->legacy) {
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    } else if (capture_of(stream) && stream->capture != event->capture) {
        return CUDA_ERROR_STREAM_CAPTURE_MERGE;
    } else {
        stream->capture = event->capture;
    }
    return CUDA_SUCCESS;
}

static CUresult event_for_waiting(CUevent event, const char *name)
{
    TRY(object_check(event, OBJECT_EVENT));
    TRY(context_usable(event->object.context));
    struct capture *capture = capture_with_id(event->capture);
    if (!capture)
        return capture_forbid(name);
    capture_invalidate(capture, name);
    return CUDA_ERROR_CAPTURED_EVENT;
}

CUresult cuEventQuery(CUevent event)
{
    ENTER(cuEventQuery, NEEDS_LOCK);
    TRY(event_for_waiting(event, "cuEventQuery"));
    return work_last(WAIT_NUMBER, &event->work) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER(cuEventSynchronize, NEEDS_LOCK);
    TRY(event_for_waiting(event, "cuEventSynchronize"));
    uint64_t work = event->work;
    CUcontext context = event->object.context;
    work_wait(WAIT_NUMBER, &work);
    ordered_synchronized();
    return context_usable(context);
}

static CUresult check_timed(CUevent event)
{
    TRY(object_check(event, OBJECT_EVENT));
    if (event->time == 0 || event->flags & CU_EVENT_DISABLE_TIMING)
        return CUDA_ERROR_INVALID_HANDLE;
    return work_last(WAIT_NUMBER, &event->work) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    ENTER(cuEventElapsedTime_v2, NEEDS_LOCK);
    REQUIRE(milliseconds);
    TRY(check_timed(start));
    TRY(check_timed(end));
    *milliseconds = (float)(end->time - start->time);
    return CUDA_SUCCESS;
}
