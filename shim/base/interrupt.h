/* Noticing Ctrl-C and SIGTERM during a long wait, in a job that handles them.
 *
 * Python's handler only sets a flag, for a thread that may be the waiting one or be waiting for it,
 * and the kernel tells no other thread of a signal. So, for the length of a wait, the job's handler
 * is called through one that counts. A signal that has no handler needs none of this. */
#pragma once

#include <stdbool.h>

struct interrupt_watch {
    unsigned seen;
};

/* Watches nest and overlap, on any threads. */
struct interrupt_watch interrupt_watch_begin(void);
bool interrupt_came(struct interrupt_watch watch);
void interrupt_watch_end(void);
