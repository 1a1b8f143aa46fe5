/* Whether the shim is at work in this process. No lock guards it. */
#pragma once

#include "shim/requests/thread.h"

#include <stdatomic.h>

enum process_state {
    PROCESS_UNSTARTED,
    PROCESS_ACTIVE,
    PROCESS_FORKED, /* from one that had a context: only failures are still explained */
    PROCESS_DISABLED,
};

struct process {
    _Atomic enum process_state state;
    atomic_bool has_failed; /* something has been explained, or waits to be */
};

extern struct process process;

/* Reads the settings, at the first call of a hook. */
enum process_state process_start(void);

/* Whether a hook should do more than forward. */
static inline bool process_intercepts(bool driver_call)
{
    enum process_state state = process.state;
    if (state == PROCESS_UNSTARTED)
        state = process_start();
    if (this_thread.inside)
        return false;
    return state == PROCESS_ACTIVE || (state == PROCESS_FORKED && !driver_call);
}
