/*
 * Tells the user why a call failed: one message with figures, cause and next step. A repeat is
 * counted and not printed, and every failure is kept for the report.
 *
 * Jobs routinely recover from some failures. Those wait, and are told only if explain_review() or
 * explain_exit() finds that the job has not.
 *
 * All of it is thread-safe, starts afresh in a forked child, and preserves errno. It may take the
 * dynamic loader's lock, so call it with no lock held.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shim/report/convolution.h"
#include "shim/report/failure.h"
#include "shim/report/recovery.h"

/* A constructor, launch, load or library allocation has failed for good. */
void explain_failure(const struct failure *failure);

/* ---- Failures that wait ---- */

/* Frameworks try one algorithm after another. */
void explain_convolution_failed(const struct failure *failure);

/*
 * A workspace query failed. Descriptors that break a rule are explained at once, since no other
 * algorithm can help. `descriptors` is NULL unless explain_is_bad_param().
 */
void explain_query_failed(const struct failure *failure, const struct convolution *descriptors);

/* Whether a cuDNN status is BAD_PARAM or one of its kinds, in any version's numbering. */
bool explain_is_bad_param(int cudnn_status);

/* A card's compute mode kept the job out. It may go on to the next card. */
void explain_context_failed(const struct failure *failure);

/* A request of the job's was refused. See recovery.h. */
void explain_refusal(const struct failure *failure);

/* These take no lock, and write nothing unless a failure is waiting. */
void explain_convolution_succeeded(void); /* forgets a failed query too */
void explain_query_succeeded(void);
void explain_context_succeeded(void);

/* Explains what the job has not recovered from in time, and says whether there was any. */
bool explain_review(const struct progress *now);

/* Whether explain_review() should be called again soon. */
bool explain_is_waiting(void);

/* The last review. Call it before the last report_write(). */
void explain_exit(const struct progress *now);

/* ---- For the report ---- */

/* Shows each explanation so far to `visit`, which runs under this module's locks. */
struct explanation;
void explain_each(void (*visit)(const struct explanation *, void *), void *context);
