/*
 * Tells the user why a call failed: one message with figures, cause and next step. A repeat is
 * counted and not printed, and every failure is kept for the report.
 *
 * All of it is thread-safe, starts afresh in a forked child, and preserves errno. It may take the
 * dynamic loader's lock, so call it with no lock held. It never calls the driver.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shim/report/convolution.h"
#include "shim/report/failure.h"
#include "shim/report/snapshot.h"

/* A constructor, launch, load or library allocation has failed for good. */
void explain_failure(const struct failure *failure);

/*
 * Frameworks try one algorithm after another, so a failed convolution is only remembered, and is
 * explained at exit unless a success followed.
 */
void explain_convolution_failed(const struct failure *failure);

/*
 * A workspace query failed. This is remembered likewise, except that descriptors that break a rule
 * are explained at once, since no other algorithm can help. `descriptors` is NULL unless
 * explain_is_bad_param().
 */
void explain_query_failed(const struct failure *failure, const struct convolution *descriptors);

/* Whether a cuDNN status is BAD_PARAM or one of its kinds, in any version's numbering. */
bool explain_is_bad_param(int cudnn_status);

/* These take no lock, and write nothing unless a failure is waiting. */
void explain_convolution_succeeded(void); /* forgets any remembered failure */
void explain_query_succeeded(void);       /* forgets only a failed query */

/*
 * The process is exiting: explains a remembered failure, and, when `status` is not 0, what the
 * reserve or the limit had to do with the last refusal. Call it before the last report_write().
 */
void explain_exit(int status, const struct snapshot *cards, size_t count);

/* Shows each explanation so far to `visit`, which runs under this module's lock. */
struct explanation;
void explain_each(void (*visit)(const struct explanation *, void *), void *context);
