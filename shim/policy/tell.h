/* Gathering the figures for explanations and the report. Call these with no lock held. */
#pragma once

#include "shim/policy/process.h"
#include "shim/report/convolution.h"

/* Around a library's call whose failure would be explained. These calls nest; what fails inside is
 * told as the outermost's failure, and only if that fails. */
static inline void tell_enter(const struct origin *origin)
{
    if (this_thread.depth++)
        return;
    this_thread.outer = origin;
    this_thread.starved = false;
    this_thread.starved_bytes = 0;
}

static inline void tell_leave(void)
{
    this_thread.depth--;
}

/* A driver call has run out of memory for good. `bytes` is 0 if it named no size. */
void tell_starved(const struct origin *origin, int device, size_t bytes);

/* Between tell_enter and tell_leave: a constructor, a convolution or a workspace query has failed.
 * `descriptors` may be NULL. */
void tell_failure(const struct origin *origin, int status);
void tell_convolution_failure(const struct origin *origin, int status);
void tell_query_failure(const struct origin *origin, int status,
                        const struct convolution *descriptors);

void tell_convolution_success(void);

/* Writes the report, if one is wanted, from the figures last measured. */
void tell_report(void);
void tell_report_if_changed(void); /* for one thread only */

void tell_exit(int status);
