/* Stream captures in progress. Each keeps the gate closed. Call these with no card locked. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

/* Around the driver's call that begins a capture. */
void capture_prepare(void);
void capture_begun(CUstream stream, bool begun);

/* Whether work given to the stream may be captured, not run. */
bool capture_includes(CUstream stream);

/* Take a mark before a call that may end captures, and give it to one of those below afterwards. By
 * then another thread may have begun a new capture under the same handle, which must stay. */
uint64_t capture_mark(void);

/* After cuStreamEndCapture, which may have ended the capture even if it failed. */
void capture_check(uint64_t mark, CUstream stream, CUresult status);

/* The stream has been destroyed; all the streams of a context have. */
void capture_stream_gone(uint64_t mark, CUstream stream);
void capture_context_gone(uint64_t mark, CUcontext context);
