/* Whether the job is using its cards. Any thread notes its work here, with no lock, and the
 * background thread sees when that stops: see shim/requests/dormancy.h. */
#pragma once

#include <stdatomic.h>

enum activity {
    ACTIVITY_WORKING,
    ACTIVITY_QUIET,   /* since the background thread last looked */
    ACTIVITY_DORMANT, /* and for so long that no reserve is held */
};

extern _Atomic enum activity activity;

/* Calls that are waiting for room, on any card. Each may hold its framework's lock. */
extern atomic_uint waits_in_process;

/* Every launch calls this, so it writes only when it has news. */
static inline void activity_note_work(void)
{
    if (__builtin_expect(atomic_load_explicit(&activity, memory_order_relaxed), 0))
        atomic_store_explicit(&activity, ACTIVITY_WORKING, memory_order_relaxed);
}
