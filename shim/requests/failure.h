/* Gathering the facts of a call that failed, and having it explained. Call with no lock held. */
#pragma once

#include "shim/report/convolution.h"
#include "shim/requests/thread.h"

/* Around a library's call whose failure would be explained. These calls nest; what fails inside is
 * explained as the outermost's failure, and only if that fails. */
static inline void library_call_begin(const struct origin *origin)
{
    if (this_thread.depth++)
        return;
    this_thread.outer = origin;
    this_thread.starved = this_thread.barred = false;
    this_thread.starved_bytes = 0;
}

static inline void library_call_end(void)
{
    this_thread.depth--;
}

/* A driver call has run out of memory for good. `bytes` is 0 if it named no size. */
void failure_starved(const struct origin *origin, int device, size_t bytes);

/* The card has just refused a request of the job's. */
struct card;
void failure_of_request(const struct origin *origin, struct card *card);

/* These take the status of a call that may have failed, and return it. The first is for a call that
 * makes a context, and the second for one that a hook only forwards, in a forked child. */
int failure_unless_context(struct origin origin, int device, int status);
int failure_in_child(const char *call, bool driver_call, int status);

/* After NCCL was asked for a communicator, with what failure_starvations() gave before that. */
unsigned failure_starvations(void);
void failure_of_communicator(const struct origin *origin, int status, unsigned starvations_before);

/* During a library's call. `descriptors` may be NULL. */
void failure_of_constructor(const struct origin *origin, int status);
void failure_of_convolution(const struct origin *origin, int status);
void failure_of_query(const struct origin *origin, int status,
                      const struct convolution *descriptors);
