/* The call stacks that have asked for memory, for CUHEADROOM_STACKS.
 *
 * Each frame and each stack is stored once and for ever, so a pointer is its identity. Together
 * they take at most STACKS_BUDGET. Thread-safe, with a lock of its own under which only malloc is
 * called. */
#pragma once

#include "shim/base/size.h"

#include <stddef.h>
#include <stdint.h>

/* About 4,000 stacks of PyTorch's, which are 100 frames deep. */
#define STACKS_BUDGET (4 * MiB)

/* Its strings are someone else's: any bytes. */
struct frame {
    const void *code;            /* an address in native code; NULL for a frame of Python's */
    uint64_t place;              /* Python's line, or where `code` is in its file */
    const char *file, *function; /* each is "" if unknown, as the program's own file is */

    /* The report's writer numbers the frames that it shows, under its own lock. */
    uint64_t listing, index;
};

struct stack {
    size_t depth;
    struct frame *frames[]; /* the innermost first */
};

/* Stands for every stack that there was no room for. It has no frames. */
extern const struct stack stack_unrecorded;

/* These give NULL once the budget is spent. They may ask the loader, so hold no card's lock. */
struct frame *frame_of_python(const char *file, const char *function, uint64_t line);
struct frame *frame_of_code(const void *code);

const struct stack *stack_of(struct frame *const *frames, size_t depth);
