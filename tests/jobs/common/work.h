/* Putting the kernels of kernels.h to work in the current context. */
#pragma once

#include "tests/jobs/common/job.h"

/* Zeroed host memory that every card can reach, so that it is at hand when the card is full. */
void *work_pinned(size_t size);

CUstream work_stream(void);

/* Loads a module from PTX text and returns one of its kernels. */
CUfunction work_load(const char *ptx, const char *name);

/* A kernel that adds one to a counter, and whose first launch needs `size` bytes. */
CUfunction work_load_hungry(size_t size);

/* Launches one thread of a kernel. */
CUresult work_try_launch(CUfunction kernel, CUstream stream, void **arguments);

/* The kernels of one context. Loading can wait for the card, so do it before work is pending. */
struct work {
    CUfunction increment, fill, wait_for;
};
struct work work_prepare(void);

void work_increment(const struct work *work, CUstream stream, void *counter);

/* Runs for `ms`, and only then writes `value` to the word. */
void work_write_late(const struct work *work, CUstream stream, void *word, uint32_t value,
                     uint32_t ms);

/* A kernel that blocks its stream until the gate is opened. So that a call which waits for it does
 * not hang, the gate gives way by itself in the end; opening it says whether it had held. */
struct gate {
    _Atomic uint32_t *open;
    pthread_t watchdog;
};
struct gate work_close_gate(const struct work *work, CUstream stream);
bool work_open_gate(struct gate gate);

/* Reads a word of device memory once all work has finished. */
uint32_t work_read(const void *word);
