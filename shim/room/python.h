/* Asking PyTorch and CuPy to empty their caches, through the Python that is already in the process.
 * docs/asking-python.md says why this is safe.
 *
 * Both functions may ask the loader, and the second waits, so hold none of the shim's locks. */
#pragma once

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
    /* A bit for each card on which PyTorch has memory. It empties them all, so each is waited for.
     */
    uint64_t pytorch_devices;
    /* False during a capture or exit. It is called before each step, on any thread and perhaps with
     * the GIL, so it must not block. */
    bool (*may_run)(void);
};

/* Whether a cache was asked and the asking finished. Waits a minute at most, and not at all on a
 * thread that holds the GIL. The frameworks' frees pass the hooks, on another thread. */
bool python_empty_caches(const struct python_request *request);
