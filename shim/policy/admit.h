/* Whether a request of the job's gets its memory: judge it, make room, and ask the driver.
 *
 * The card is locked, and `current`, the thread's context, is on it. These may unlock, but the
 * verdict and the driver's call are made under one hold of the lock. */
#pragma once

#include "shim/policy/allocate.h"
#include "shim/policy/card.h"

/* Returns the driver's answer, or CUDA_ERROR_OUT_OF_MEMORY for a refusal. Record the memory if it
 * was given, and in any case call admit_done. */
CUresult admit(struct context *current, struct allocation *allocation);

void admit_done(struct context *current, const struct allocation *allocation);
