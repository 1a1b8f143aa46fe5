/* The functions that a framework links against and the simulator does not model. */
#pragma once

#include <stdio.h>

/* The harness fails a test on this line. Every library takes a status of 1 for a failure. */
static inline int stub_called(const char *name)
{
    fprintf(stderr, "cusim: violation: %s is only a stub\n", name);
    return 1;
}

/* A generated file has one for each name in the real library. It is weak, so a body replaces it. */
#define STUB(name)                                              \
    __attribute__((weak, visibility("default"))) int name(void) \
    {                                                           \
        return stub_called(#name);                              \
    }

/* A call with no results and no bearing on memory, such as one that sets a math mode. */
#define ACCEPT(name)                                                               \
    __attribute__((visibility("default"))) int accept_##name(void) __asm__(#name); \
    int accept_##name(void)                                                        \
    {                                                                              \
        return 0;                                                                  \
    }

/* A call that only launches kernels, by `launch`. Its first argument, the handle, is all it reads.
 */
#define COMPUTE(name, launch)                                                               \
    __attribute__((visibility("default"))) int compute_##name(void *handle) __asm__(#name); \
    int compute_##name(void *handle)                                                        \
    {                                                                                       \
        return (int)launch(handle);                                                         \
    }
