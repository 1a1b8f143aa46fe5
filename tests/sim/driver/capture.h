/* Stream capture, and the calls that it forbids. All of this needs the lock. */
#pragma once

#include "tests/sim/driver/work.h"

struct capture {
    uint64_t id;
    CUstream origin;
    CUstreamCaptureMode mode;
    const struct thread *thread;
    bool invalid;
    CUgraph graph;
    struct capture *next;
};

/* How many are in progress. Can be read without the lock. */
extern atomic_int capture_count;

/* Captures in progress, or NULL. */
struct capture *capture_with_id(uint64_t id);
struct capture *capture_of(CUstream stream);

/* A violation by the call `name`. Returns CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED. */
CUresult capture_invalidate(struct capture *capture, const char *name);

/* For a call that is unsafe in a capture, such as an allocation: the modes decide. */
CUresult capture_forbid(const char *name);

/* For a call that waits for a whole context: no mode allows that. */
CUresult capture_forbid_in(CUcontext context, const char *name);

/* Whether the stream may take work now. */
CUresult capture_admit(CUstream stream);

/* Ends the captures of a context that is ending. */
void capture_cancel(CUcontext context);

/* graph.c */
CUgraph graph_new(void);
void graph_append(CUgraph graph, const struct work *work);
