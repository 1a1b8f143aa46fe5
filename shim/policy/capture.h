/* Stream captures in progress. A wait, an allocation or a free on any thread can invalidate one, so
 * while `process.captures` is above 0 the shim makes none of its own. Call with no card locked. */
#pragma once

#include <cuda.h>
#include <stdbool.h>

/* Around the driver's call that begins a capture. */
void capture_prepare(void);
void capture_begun(CUstream stream, bool begun);

/* After cuStreamEndCapture, which may have ended the capture even if it failed. */
void capture_check(CUstream stream, CUresult status);

/* Whether work given to the stream may be captured, not run. */
bool capture_includes(CUstream stream);

/* The stream has been destroyed; all the streams of a context have. */
void capture_stream_gone(CUstream stream);
void capture_context_gone(CUcontext context);

/* Around a call of the shim's own that a capture forbids, but that does it no harm. These two need
 * a card locked, so that no capture begins in between. On false, do not make the call. */
struct relaxed {
    bool needed;
    CUstreamCaptureMode mode;
};
bool capture_relax(struct relaxed *relaxed);
void capture_restore(struct relaxed *relaxed);
