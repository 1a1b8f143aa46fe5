/* What a job says as it begins to wait for room, and as it stops. Pure. */
#pragma once

#include "shim/base/text.h"
#include "shim/report/nvml.h"
#include "shim/rules/notice.h"

enum wait_end {
    WAIT_GOES_ON, /* the call is tried again */
    WAIT_TIMED_OUT,
    WAIT_INTERRUPTED,
    WAIT_DEADLOCKED,
    WAIT_HOPELESS, /* it would fail even if the other processes were gone */
};

/* `asked` is 0 for a call that names no size. */
void message_wait_begins(struct text *text, const char *call, uint64_t asked, uint64_t patience_ms,
                         const struct snapshot *card, const struct neighbours *neighbours);

/* `rival` is read only after a deadlock: it is a process that waits for this one. */
void message_wait_ends(struct text *text, const char *call, int ordinal, uint64_t waited_ms,
                       enum wait_end end, const struct notice *rival);

/* The same for a process that has a CUHEADROOM_NEED. With no patience left, it has given up. */
struct queueing {
    uint64_t need;
    uint64_t room; /* free, and not claimed */
    size_t ahead;  /* jobs of the same user's */
    uint64_t waited_ms, patience_ms;
};
void message_wait_to_start(struct text *text, const struct queueing *queueing,
                           const struct snapshot *card, const struct neighbours *neighbours);
