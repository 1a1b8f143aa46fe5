/* What the shim knows of a call that failed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shim/base/library.h"
#include "shim/report/snapshot.h"

struct failure {
    const char *call;     /* a string literal: "cudnnCreate", "cuLaunchKernel" */
    bool refused;         /* it was a request of the job's, and is `card.refusals.latest` */
    enum library library; /* who made or was asked for the call; none for the job's own launch */
    bool driver_call;     /* `status` is a CUresult, not the library's own kind of status */
    int status;
    const void *code; /* any address in that library, for its path and version; or NULL */

    bool allocation_failed;    /* the driver ran out of memory during the call */
    uint64_t allocation_bytes; /* for a request of this size; 0 when unknown */

    /* Evidence of other causes. */
    bool forked;        /* CUDA was in use before this process was forked */
    bool capturing;     /* a stream was being captured into a graph */
    int compute_mode;   /* the card's CUcomputemode, if the process has no context on it */
    int sticky_status;  /* a CUresult that shows the context was already dead; or 0 */
    int driver_version; /* from cuDriverGetVersion; 0 when there is no driver */

    /*
     * Best taken as the call returns, before the reserve is held again. Fill in ordinal, name and
     * uuid even with no context to measure in; set ordinal to -1 when not even those are known.
     */
    struct snapshot card;

    /* Brings the card's `caches` up to date; or NULL. That enters Python, so it is done only for a
     * message about memory that is about to be printed, and never inside a request of the job's. */
    void (*ask_caches)(struct snapshot *card);
};
