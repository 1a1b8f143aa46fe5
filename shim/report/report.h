/*
 * The JSON report that CUHEADROOM_REPORT asks for; docs/report.md describes the format.
 *
 * Thread-safe, with a lock of its own that is held while the file is written, so call it with no
 * other lock held. A forked child gets a file of its own. Preserves errno, and never calls the
 * driver.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shim/report/snapshot.h"
#include "shim/report/timeline.h"
#include "shim/stacks/holders.h"

/* How often to write while things change: what a killed job can lose. */
enum { REPORT_PERIOD_MS = 2000 };

/* Copies, taken together under the card's lock. At 40 KiB each, they do not belong on a stack. */
struct report_card {
    struct snapshot snapshot;
    struct timeline timeline;
    struct holder_list holders;
};

struct report {
    const struct report_card *cards;
    size_t card_count;
    const char *job; /* the job's name, also for %j; or NULL */
    bool exited;
    int exit_status;
};

/*
 * For the library's constructor: notes the directory that a relative path starts from, before the
 * job can change it. One getenv() unless a report is asked for.
 */
void report_load(void);

/* Whether to keep what a report needs: a file was asked for, or report_keep_history() was called.
 * Reads the settings, so ask only on behalf of a CUDA call. */
bool report_wanted(void);
void report_keep_history(void);

/* The report as a string from malloc(), or NULL. It does not read the settings. */
char *report_text(const struct report *report);

/*
 * Replaces this process's report atomically, with the failures explained so far. Does nothing when
 * no file is wanted, or after the report of the exit. Trouble gets one message, and the next call
 * tries again.
 */
void report_write(const struct report *report);
