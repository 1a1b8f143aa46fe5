/* The explanations that have been printed, and their repeats. Thread-safe, with a lock of its own.
 */
#pragma once

#include "shim/report/message.h"

/* Counts `count` failures if they repeat one that has been told, and says whether there is nothing
 * left to say. It needs neither NVML nor, except for a refusal, the evidence. */
bool told_already(const struct facts *facts, uint64_t count);

/* Prints the explanation, unless another thread got there first with the same failure. */
void told_add(const struct facts *facts, uint64_t count);

/* The job is exiting with an error, which the report records with each refusal. */
void told_exit_status(int status);

/* `visit` runs under the lock. */
void told_each(void (*visit)(const struct explanation *, void *), void *context);

/* For a forked child. */
void told_forget(void);
