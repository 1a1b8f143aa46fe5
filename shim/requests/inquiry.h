/* What the job may ask of the library: the functions that python/cuheadroom calls through ctypes.
 * They are exported, and any thread may call them, outside a CUDA call.
 *
 * None of them makes the library read its settings, so a notebook can still set those afterwards,
 * up to its first CUDA call. */
#pragma once

#include <stddef.h>

#pragma GCC visibility push(default)

/* "active", "observing", "disabled", or "forked" in the child of a process that had a context.
 * Before the first CUDA call it reads the environment, so no other thread may be changing that. */
const char *cuheadroom_state(void);

/* Keeps a timeline from now on, as for CUHEADROOM_REPORT, but writes no file. */
void cuheadroom_record(void);

/* The job has given up on its task, as when a notebook's cell ends with an exception. A failure
 * that it has not recovered from is explained now, and not some seconds later. */
void cuheadroom_explain(void);

/* Measures each card, asks the frameworks about their caches, and returns the report as JSON. Give
 * it back to cuheadroom_release(). NULL without memory. Call it without the GIL. */
char *cuheadroom_report(void);
void cuheadroom_release(char *report);

#pragma GCC visibility pop
