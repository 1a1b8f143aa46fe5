/* Stream captures in progress. Each keeps the gate closed. Call these with no card locked. */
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
