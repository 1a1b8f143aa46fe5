#include "tests/sim/driver/capture.h"

#include "tests/sim/driver/context.h"

#include <stdlib.h>
#include <utlist.h>

static struct capture *captures;
atomic_int capture_count;

struct capture *capture_with_id(uint64_t id)
{
    struct capture *capture = captures;
    while (capture && capture->id != id)
        capture = capture->next;
    return capture;
}

struct capture *capture_of(CUstream stream)
{
    return capture_with_id(stream->capture);
}

CUresult capture_invalidate(struct capture *capture, const char *name)
{
    if (!capture->invalid)
        sim_violation("%s invalidated a capture", name);
    capture->invalid = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

static bool binds(const struct capture *capture, const struct thread *thread)
{
    if (thread->capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (capture->thread == thread)
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           thread->capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_forbid(const char *name)
{
    CUresult status = CUDA_SUCCESS;
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (binds(capture, thread_self()))
            status = capture_invalidate(capture, name);
    return status;
}

static bool is_in(const struct capture *capture, CUcontext context)
{
    CUcontext own = capture->origin->object.context;
    return own == context || own->owner == context;
}

CUresult capture_forbid_in(CUcontext context, const char *name)
{
    CUresult status = capture_forbid(name);
    for (struct capture *capture = captures; capture; capture = capture->next)
        if (is_in(capture, context))
            status = capture_invalidate(capture, name);
    return status;
}

/* The capture of a blocking stream that this stream, if it is the legacy one, would wait for. */
static struct capture *implied_by(CUstream stream)
{
    for (struct capture *capture = captures; capture && stream->legacy; capture = capture->next)
        if (is_in(capture, stream->object.context) &&
            !(capture->origin->flags & CU_STREAM_NON_BLOCKING))
            return capture;
    return NULL;
}

CUresult capture_admit(CUstream stream)
{
    struct capture *capture = implied_by(stream);
    if (capture) {
        capture_invalidate(capture, "using the legacy stream");
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    }
    capture = capture_of(stream);
    return capture && capture->invalid ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

/* Returns its graph, or NULL if it was invalid. */
static CUgraph end(struct capture *capture)
{
    CUgraph graph = capture->invalid ? NULL : capture->graph;
    if (!graph)
        object_destroy(capture->graph);
    LL_DELETE(captures, capture);
    free(capture);
    capture_count--;
    return graph;
}

void capture_cancel(CUcontext context)
{
    struct capture *capture, *next;
    LL_FOREACH_SAFE(captures, capture, next) {
        if (is_in(capture, context)) {
            capture->invalid = true;
            end(capture);
        }
    }
}

static CUresult begin(CUcontext current, CUstream stream, CUstreamCaptureMode mode, CUgraph graph)
{
    static uint64_t last_id;
    TRY(stream_resolve(current, &stream));
    REQUIRE(mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    if (stream->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (capture_of(stream))
        return CUDA_ERROR_ILLEGAL_STATE;
    struct capture *capture = sim_alloc(sizeof *capture);
    *capture = (struct capture){.id = stream->capture = ++last_id,
                                .origin = stream,
                                .mode = mode,
                                .thread = thread_self(),
                                .graph = graph ? graph : graph_new()};
    LL_PREPEND(captures, capture);
    capture_count++;
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER(cuStreamBeginCapture_v2, NEEDS_LOCK);
    return begin(call.context, stream, mode, NULL);
}

CUresult cuStreamBeginCaptureToGraph(CUstream stream, CUgraph graph, const CUgraphNode *after,
                                     const CUgraphEdgeData *edges, size_t count,
                                     CUstreamCaptureMode mode)
{
    ENTER(cuStreamBeginCaptureToGraph, NEEDS_LOCK);
    REQUIRE(object_check(graph, OBJECT_GRAPH) == CUDA_SUCCESS && (after || (!count && !edges)));
    return begin(call.context, stream, mode, graph);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *result)
{
    ENTER(cuStreamEndCapture, NEEDS_LOCK);
    TRY(stream_resolve(call.context, &stream));
    struct capture *capture = capture_of(stream);
    if (!capture)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (capture->origin != stream)
        return CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread != thread_self())
        return CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    CUgraph graph = end(capture);
    if (result)
        *result = graph;
    return graph ? CUDA_SUCCESS : CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
}

/* A graph here is a plain sequence, so there are never dependencies to report. */
CUresult cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id,
                                   CUgraph *graph, const CUgraphNode **after,
                                   const CUgraphEdgeData **edges, size_t *count)
{
    ENTER(cuStreamGetCaptureInfo_v3, NEEDS_LOCK);
    TRY(stream_resolve(call.context, &stream));
    REQUIRE(status);
    if (implied_by(stream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    const struct capture *capture = capture_of(stream);
    *status = !capture           ? CU_STREAM_CAPTURE_STATUS_NONE
              : capture->invalid ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                 : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id)
        *id = capture ? capture->id : 0;
    if (graph)
        *graph = capture ? capture->graph : NULL;
    if (after)
        *after = NULL;
    if (edges)
        *edges = NULL;
    if (count)
        *count = 0;
    return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode)
{
    ENTER(cuThreadExchangeStreamCaptureMode, NEEDS_INIT);
    REQUIRE(mode && *mode <= CU_STREAM_CAPTURE_MODE_RELAXED);
    CUstreamCaptureMode previous = thread_self()->capture_mode;
    thread_self()->capture_mode = *mode;
    *mode = previous;
    return CUDA_SUCCESS;
}
