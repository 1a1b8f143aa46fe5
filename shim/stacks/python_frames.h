/* Reading the calling thread's Python frames without the GIL.
 *
 * A thread that is inside a native call cannot change its own frames, no other thread may, and each
 * frame keeps its code alive. CPython's faulthandler relies on the same, but from 3.13 the function
 * that it uses is not exported.
 *
 * One thing breaks that rule: finalisation frees the frames of daemon threads. So nothing here
 * follows a pointer of Python's. The kernel copies each piece, with process_vm_readv, and a pointer
 * that has gone bad only ends the walk. So does a build that is laid out unlike its version. */
#pragma once

#include <stdbool.h>

/* Says whether to go on. The strings last for the call. */
typedef bool python_frame_visitor(void *context, const char *file, const char *function, int line);

/* Shows `visit` each frame, the innermost first. There is none on a thread that Python does not
 * know, or for a version that python_layout.c lacks. Returns an address in the interpreter's code
 * if there is one. May ask the loader. */
const void *python_frames_each(python_frame_visitor *visit, void *context);
