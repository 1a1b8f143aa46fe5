/* Asking PyTorch and CuPy to empty their caches, through the Python that is already in the process.
 * docs/asking-python.md says why this is safe.
 *
 * These functions may ask the loader or wait, so hold none of the shim's locks. */
#pragma once

#include "shim/report/cache_use.h"

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum { PYTHON_PYTORCH = 1, PYTHON_CUPY = 2 };

/* Whether there is an interpreter that can be asked: CPython 3.8 or later, initialised and not
 * finalising, in a process that is no forked child. Makes no system call after the first time. */
bool python_is_live(void);

struct python_request {
    /* Leave out the one whose allocator is the caller: it holds its own lock. */
    unsigned frameworks;
    /* The card that lacks memory. A framework is asked in a primary context that already exists,
     * which is the only kind that it uses: a green one could not be current on a second thread. */
    CUdevice device;
    /* A bit for each card on which PyTorch has memory. Each is waited for first. */
    uint64_t pytorch_devices;
    /* False during a capture or exit. It is called before each step, on any thread and perhaps with
     * the GIL, so it must not block. */
    bool (*may_run)(void);
};

/* Whether a cache was asked and the asking finished. Waits a minute at most, and not at all on a
 * thread that holds the GIL. The frameworks' frees pass the hooks, on another thread. */
bool python_empty_caches(const struct python_request *request);

/* Asks one framework for its figures on a card, to the nearest MiB. It waits for no kernel. */
bool python_measure_cache(enum caller framework, CUdevice device, bool (*may_run)(void),
                          struct cache_reading *reading);

/* Call this before each cuMemUnmap of the job's. PyTorch unmaps a block of any card after waiting
 * only for the current one, and another thread may have used the block since the asking began. */
void python_before_unmap(void);

/* Call this before a capture begins, once `may_run` has turned false: a wait for a card that was
 * just about to start would invalidate the capture. */
void python_before_capture(void);
