/* Making room: letting go of the reserve for a handle or a second try, and taking it back.
 *
 * Call these with no lock held; none is held in between. While any room is open on a card the
 * reserve is not taken back, and the job still gets no more than the offer. */
#pragma once

#include "shim/policy/process.h"

#include <cuda.h>
#include <stdint.h>

struct room {
    struct origin origin;
    CUdevice device;
    uint64_t cards; /* on which it is open */
};

/* Around the repeat of a driver call that ran out of memory on `device`, or on DEVICE_CURRENT.
 * `bytes` is the size asked for, or 0 if the call names none. */
void rescue_begin(struct room *room, const struct origin *origin, CUdevice device);
void rescue_end(struct room *room, CUresult status, size_t bytes);

/* Around a library's constructor, which runs once. `handle` is read only if `status` is 0. */
void handle_begin(struct room *room, const struct origin *origin);
void handle_end(struct room *room, int status, void *const *handle);
