/* The card that a job runs on: its contexts, and its memory as CUDA and as NVML show it. */
#pragma once

#include "tests/jobs/common/job.h"

/* A real card's free memory moves by a few MiB on its own: page tables, a desktop. */
#define CARD_NOISE (16 * MIB)

struct card_memory {
    size_t free, total;
};

/* Makes this card's primary context current on the calling thread, through the runtime. */
void card_use(int ordinal);

/* A card by its number, without making a context. The job is skipped if there is no such card. */
CUdevice card_numbered(int ordinal);

/* Makes a new, non-primary context on this card current. */
CUcontext card_new_context(int ordinal);

/* The rest are about the current context's card. */
CUdevice card_current(void);
int card_attribute(CUdevice_attribute attribute);

/* How many threads it can hold at once: the driver sets stack aside for each of them. */
size_t card_resident_threads(void);

/* What cudaMemGetInfo says. */
struct card_memory card_shown(void);

/* What nvidia-smi says, which is what another process would find. Needs no context. */
struct card_memory card_actual(CUdevice device);

static inline size_t card_0_free(void)
{
    return card_actual(card_numbered(0)).free;
}

/* How many compute processes have a context on it. Needs no context. */
unsigned card_processes(CUdevice device);

/* The kernel driver's release, such as "580.65.06". */
const char *card_driver_release(void);
