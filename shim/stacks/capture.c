#include "shim/stacks/capture.h"

#include "shim/base/guard.h"
#include "shim/stacks/python_frames.h"

#include <execinfo.h>
#include <string.h>

/* Of each kind, the innermost are kept. A layer of a large model is about 60 of each deep. */
enum { NATIVE_DEPTH = 128, PYTHON_DEPTH = 128 };

struct capture {
    struct frame *frames[NATIVE_DEPTH + PYTHON_DEPTH];
    size_t depth;
    bool incomplete;
};

static void push(struct capture *capture, struct frame *frame)
{
    if (frame)
        capture->frames[capture->depth++] = frame;
    else
        capture->incomplete = true;
}

static bool push_python(void *capture, const char *file, const char *function, int line)
{
    push(capture, frame_of_python(file, function, (uint64_t)line));
    return ((struct capture *)capture)->depth < PYTHON_DEPTH;
}

static bool is_in_file_of(const struct frame *frame, const struct frame *other)
{
    return frame && other && strcmp(frame->file, other->file) == 0;
}

/* Leaves out the shim's own frames, and all from the first one in the file of `stop`. */
static void push_native(struct capture *capture, const struct frame *stop)
{
    const struct frame *shim = frame_of_code((const void *)push_native);
    void *returns[NATIVE_DEPTH];
    int count = backtrace(returns, NATIVE_DEPTH);
    for (int i = 0; i < count; i++) {
        /* A return address is past its call, and may be in the next function. */
        struct frame *frame = frame_of_code((const char *)returns[i] - 1);
        if (is_in_file_of(frame, stop))
            return;
        if (!is_in_file_of(frame, shim))
            push(capture, frame);
    }
}

const struct stack *stack_capture(void)
{
    struct guard guard = guard_enter();
    struct capture python = {0};
    const void *interpreter = python_frames_each(push_python, &python);

    struct capture all = {.incomplete = python.incomplete};
    push_native(&all, python.depth ? frame_of_code(interpreter) : NULL);
    for (size_t i = 0; i < python.depth; i++)
        push(&all, python.frames[i]);
    const struct stack *stack =
        all.incomplete ? &stack_unrecorded : stack_of(all.frames, all.depth);
    guard_leave(guard);
    return stack;
}
