/* Whether the shim, had it done more than observe, would probably have cured a failure. Pure.
 *
 * It is a guess: nobody sees what the job would have done on a card that looked smaller, nor what
 * it would have needed after the call that failed. `make verdicts` measures how often it is right.
 */
#pragma once

#include "shim/report/failure.h"

/* For a call that lacked memory on a card that was only observed. `others` is what other processes
 * hold of it. */
bool trial_would_cure(const struct failure *failure, uint64_t others);
