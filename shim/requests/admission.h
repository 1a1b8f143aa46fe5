/* CUHEADROOM_NEED: a process takes nothing from a card until it has claimed that much room there.
 */
#pragma once

#include "shim/base/driver.h"

#include <stdbool.h>

/* As the process starts: a job that `cuheadroom run` has admitted is not admitted again. */
void admission_start(void);

/* Whether the process may go on to use that device. It may wait, so call it with no lock held. Only
 * the first card that it uses is claimed. */
bool admission_pass(CUdevice device);

/* In a forked child. */
void admission_forget(void);
