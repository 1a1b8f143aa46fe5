/*
 * Kernels as PTX text, for cuModuleLoadData and cuLibraryLoadData. A real driver compiles them, and
 * the simulator knows them by entry name. Launch each as one block of one thread.
 */
#pragma once

#include <stddef.h>
#include <stdio.h>

#define KERNELS_HEADER ".version 6.0\n.target sm_50\n.address_size 64\n"

/* increment(uint32_t *counter) adds one. */
#define KERNELS_INCREMENT                                \
    ".visible .entry increment(.param .u64 counter) {\n" \
    "  .reg .u32 %old; .reg .u64 %at;\n"                 \
    "  ld.param.u64 %at, [counter];\n"                   \
    "  atom.add.u32 %old, [%at], 1;\n"                   \
    "  ret;\n"                                           \
    "}\n"

/*
 * fill(uint32_t *words, uint64_t count, uint32_t value, uint32_t milliseconds) spins for that long
 * and only then writes, so a block that is reused too early is overwritten. The count may be 0.
 */
#define KERNELS_FILL                                                                  \
    ".visible .entry fill(.param .u64 words, .param .u64 count, .param .u32 value,\n" \
    "                     .param .u32 milliseconds) {\n"                              \
    "  .reg .pred %p; .reg .u32 %word, %ms; .reg .u64 %at, %left, %now, %end;\n"      \
    "  ld.param.u64 %at, [words];\n"                                                  \
    "  ld.param.u64 %left, [count];\n"                                                \
    "  ld.param.u32 %word, [value];\n"                                                \
    "  ld.param.u32 %ms, [milliseconds];\n"                                           \
    "  mov.u64 %now, %globaltimer;\n"                                                 \
    "  mad.wide.u32 %end, %ms, 1000000, %now;\n"                                      \
    "SPIN:\n"                                                                         \
    "  mov.u64 %now, %globaltimer;\n"                                                 \
    "  setp.lt.u64 %p, %now, %end;\n"                                                 \
    "  @%p bra SPIN;\n"                                                               \
    "WRITE:\n"                                                                        \
    "  setp.eq.u64 %p, %left, 0;\n"                                                   \
    "  @%p ret;\n"                                                                    \
    "  st.u32 [%at], %word;\n"                                                        \
    "  add.u64 %at, %at, 4;\n"                                                        \
    "  sub.u64 %left, %left, 1;\n"                                                    \
    "  bra WRITE;\n"                                                                  \
    "}\n"

/*
 * wait_for(volatile uint32_t *flag) runs until the flag, in memory from cuMemAllocHost, is not 0.
 * It is pending work that ends when the test says so, like a collective that waits for other ranks.
 */
#define KERNELS_WAIT_FOR                                 \
    ".visible .entry wait_for(.param .u64 flag) {\n"     \
    "  .reg .pred %p; .reg .u32 %seen; .reg .u64 %at;\n" \
    "  ld.param.u64 %at, [flag];\n"                      \
    "POLL:\n"                                            \
    "  ld.volatile.u32 %seen, [%at];\n"                  \
    "  setp.eq.u32 %p, %seen, 0;\n"                      \
    "  @%p bra POLL;\n"                                  \
    "  ret;\n"                                           \
    "}\n"

/* The three kernels above as one module. */
#define KERNELS_PTX KERNELS_HEADER KERNELS_INCREMENT KERNELS_FILL KERNELS_WAIT_FOR

/* Room for the text that either function below writes. */
enum { KERNELS_TEXT_SIZE = 1024 };

/*
 * A module with hungry(uint32_t *counter), which adds one and whose first launch needs `bytes`: the
 * driver then sets local memory aside for every thread that the card can run at once. That number,
 * `threads`, is the product of the attributes MULTIPROCESSOR_COUNT and
 * MAX_THREADS_PER_MULTIPROCESSOR. The array is indexed by values that the compiler cannot know.
 */
static inline const char *kernels_hungry(char text[KERNELS_TEXT_SIZE], size_t bytes, size_t threads)
{
    snprintf(text, KERNELS_TEXT_SIZE,
             KERNELS_HEADER ".visible .entry hungry(.param .u64 counter) {\n"
                            "  .local .align 4 .b8 scratch[%zu];\n"
                            "  .reg .u32 %%x, %%y, %%one; .reg .u64 %%at, %%base;\n"
                            "  mov.u64 %%base, scratch;\n"
                            "  mov.u32 %%x, %%tid.x;\n"
                            "  mov.u32 %%y, %%ctaid.x;\n"
                            "  mad.wide.u32 %%at, %%x, 4, %%base;\n"
                            "  st.local.u32 [%%at], 1;\n"
                            "  mad.wide.u32 %%at, %%y, 4, %%base;\n"
                            "  ld.local.u32 %%one, [%%at];\n"
                            "  ld.param.u64 %%at, [counter];\n"
                            "  atom.add.u32 %%x, [%%at], %%one;\n"
                            "  ret;\n"
                            "}\n",
             (bytes / threads + 3) / 4 * 4);
    return text;
}

/* A module with `increment` that needs `bytes` to load, for a global array named `ballast`. */
static inline const char *kernels_heavy(char text[KERNELS_TEXT_SIZE], size_t bytes)
{
    snprintf(text, KERNELS_TEXT_SIZE,
             KERNELS_HEADER ".visible .global .align 4 .b8 ballast[%zu];\n%s", bytes,
             KERNELS_INCREMENT);
    return text;
}
