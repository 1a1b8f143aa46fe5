/* The shim's long-lived threads. They take no signal, and stay out of the driver once exit has
 * begun. Call these with no card locked. */
#pragma once

#include <stdbool.h>

struct worker {
    void (*run)(void *);
    void *argument;
};

/* Starts a thread that nobody joins, and whose driver calls the hooks only forward. `worker` must
 * outlast it. */
bool worker_start(struct worker *worker);

/* A worker calls the driver only between these. If the first is false, the thread is to end. */
bool worker_begin(void);
void worker_end(void);

/* Once the gate is closed for exit: waits, for a moment at most, until no worker is at work. */
void workers_stop(void);
