/* Telling a request that a framework can do without from one that it must have. Pure.
 *
 * PyTorch and CuPy ask, empty their cache and ask again. TensorFlow and XLA ask for a tenth less
 * each time, down to what they need, and then go down the same sizes once more. So a request is the
 * last try when it repeats the size at which the round before it ended. */
#pragma once

#include "shim/rules/callers.h"

#include <stddef.h>

/* One thread's. All zeroes is a thread that has not been refused. */
struct probes {
    size_t refused;   /* the latest size, since the thread last got what it wanted */
    size_t floor;     /* where its last round of falling sizes ended */
    size_t workspace; /* the largest that cuDNN has named to it since its last convolution */
};

/* Whether the caller carries on if it is refused this size. */
bool probe_is_likely(const struct probes *probes, const struct treatment *caller, size_t asked);

void probe_note_refusal(struct probes *probes, size_t asked);

/* The thread has the memory that it was after. */
static inline void probe_note_success(struct probes *probes)
{
    probes->refused = probes->floor = 0;
}
