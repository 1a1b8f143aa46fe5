/* Running a function of reclaim.py on a thread of the shim's, while the caller waits.
 *
 * The caller may hold any of the job's locks, so it never enters Python itself, and it can always
 * give up. The thread lasts for one call, takes no signal, and is joined by nobody. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

struct python_call {
    const char *function;  /* a string constant; the function takes nothing and returns an int */
    CUdevice device;       /* whose primary context is made current; without one, nothing runs */
    uint64_t wait_for;     /* a bit for each card whose pending work must end first */
    bool (*may_run)(void); /* asked before each step; must not block */
};

/* Whether the function ran and returned by the deadline, which is a time of clock_ms(). A call that
 * is given up on takes no further step. Threads that want the same function on the same card and
 * the same terms at the same time share one call. */
bool python_call(const struct python_call *call, uint64_t deadline_ms, long long *result);

/* On the thread of a call, waits for its cards once more. On any other, does nothing. */
void python_thread_wait_again(void);

/* Returns once no call is waiting for a card, other than those given up on. */
void python_thread_drain(void);
