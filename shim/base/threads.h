/* The shim's own threads. They take no signal, nobody joins them, and they never keep a process
 * alive: once the job's last thread has ended, the process exits as glibc would have made it. */
#pragma once

#include <stdbool.h>

struct routine {
    const char *name; /* as ps shows it */
    void (*run)(void *);
    void *argument;
};

/* Starts a thread. `routine` must last until its function has been called. */
bool thread_start(struct routine *routine);
