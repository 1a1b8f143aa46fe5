/* Whether descriptor 2 is still standard error.
 *
 * Once a job has closed it, the next file that the job opens is given that number, and may be a
 * checkpoint. The kernel keeps no sign of how a file came by its number. So standard error is the
 * file that was there at loading, or the one that the job has since put there by name.
 *
 * These keep errno, take no lock and may be called from a signal handler. */
#pragma once

#include <stdbool.h>

/* The job has just put a file at descriptor 2 on purpose. */
void standard_error_note(void);

bool standard_error_is_open(void);
