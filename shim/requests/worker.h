/* The shim's long-lived threads. They stay out of the driver once exit has begun.
 * Call these with no card locked. */
#pragma once

#include "shim/base/threads.h"

struct worker {
    void (*run)(void *);
    void *argument;
    struct routine routine; /* worker_start() fills it in */
};

/* Starts a thread whose driver calls the hooks only forward. `worker` must
 * outlast it. */
bool worker_start(struct worker *worker);

/* A worker calls the driver only between these. If the first is false, the thread is to end. */
bool worker_begin(void);
void worker_end(void);

/* Once the gate is closed for exit: waits, for a moment at most, until no worker is at work. */
void workers_stop(void);
