/* Whether the shim is at work in this process. No lock guards it. */
#pragma once

#include "shim/requests/thread.h"

#include <stdatomic.h>

enum process_state {
    PROCESS_UNSTARTED,
    PROCESS_ACTIVE,
    PROCESS_FORKED, /* from one that had used CUDA: only failures are still explained */
    PROCESS_DISABLED,
};

struct process {
    _Atomic enum process_state state;
    /* The copy of `state` that hooks read. PROCESS_UNSTARTED sends them the slow way, which is how
     * a launch can be noticed at no cost to the others. */
    _Atomic enum process_state entry;
    atomic_bool has_failed;      /* something has been explained, or waits to be */
    atomic_bool has_initialised; /* the driver, which a child then cannot use */
};

extern struct process process;

/* The slow way into a hook. The first call reads the settings. */
enum process_state process_enter(bool launch);

/* Whether a hook should do more than forward. `library` is whether it is on a library's function.
 */
static inline bool process_intercepts(bool library, bool launch)
{
    enum process_state state = process.entry;
    if (state == PROCESS_UNSTARTED)
        state = process_enter(launch);
    if (this_thread.inside)
        return false;
    return state == PROCESS_ACTIVE || (state == PROCESS_FORKED && library);
}

/* The second says whether the job has launched a kernel since the first. */
static inline void process_await_launch(void)
{
    process.entry = PROCESS_UNSTARTED;
}

static inline bool process_has_launched(void)
{
    return process.entry != PROCESS_UNSTARTED;
}
