/*
 * What the stand-in libcuda exports beyond cuda.h, for the stand-in libraries and for tests that
 * make sense only on the simulator. The shim never uses any of it. A job that must also run on a
 * real card looks these up with dlsym and does without them.
 *
 * All are thread-safe. None counts as a driver call, and CUSIM_FAIL fails none.
 */
#pragma once

#include <cuda.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

/*
 * Takes memory inside the driver, where no hook sees it, as handles and loaded kernels do. It
 * belongs to the current context and ends with it. Fails with CUDA_ERROR_OUT_OF_MEMORY, or with
 * CUDA_ERROR_INVALID_CONTEXT. cusim_give returns at most what the current context has taken.
 */
CUresult cusim_take(size_t bytes);
void cusim_give(size_t bytes);

/* The truth about a device, whatever a hook shows. Both need cuInit, but no context. */
size_t cusim_free_bytes(CUdevice device);
size_t cusim_process_bytes(CUdevice device); /* all that this process holds, contexts included */

/* The number in the variable `name`, such as "CUSIM_CUDNN", as MiB; the result is in bytes. */
size_t cusim_size(const char *name, size_t default_mib);

/*
 * Calls that have reached the driver in this process. `name` is a base name, which covers every
 * form ("cuMemAlloc", "cuLaunchKernel"), or a suffixed symbol ("cuLaunchKernel_ptsz"), or NULL for
 * all. A name that the simulator lacks aborts, so that a misspelt one cannot pass a test.
 */
uint64_t cusim_calls(const char *name);

/*
 * Fails `count` calls of `name` (as above) with `status`, starting at the `nth` from now, where 1
 * is the next. A failed call has no effect. Replaces any earlier order; a count of 0 cancels.
 */
void cusim_fail(const char *name, uint64_t nth, uint64_t count, CUresult status);

/* A sticky device error: the current context answers `status` until it is reset. */
void cusim_poison(CUresult status);

/*
 * Brackets a collective that waits for other ranks. A real free in between could deadlock, so here
 * it is a violation. They nest.
 */
void cusim_collective_begin(void);
void cusim_collective_end(void);

/* Totals for this process. The file that CUSIM_STATS asks for has the same names. */
struct cusim_stats {
    uint64_t violations; /* broken contracts; each is also a line on stderr */
    uint64_t injected;   /* calls failed on request */
    uint64_t refusals;   /* times that a card had too little memory */
    uint64_t contexts;   /* contexts made, on any card */
    uint64_t waits;      /* calls that blocked on pending work */
    uint64_t blocks;     /* allocations of every kind and cuMemCreate handles that exist now */
};
struct cusim_stats cusim_stats(void);

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop
