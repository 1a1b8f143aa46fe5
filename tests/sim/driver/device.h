/* The cards that CUDA_VISIBLE_DEVICES shows to this process, and taking their memory. */
#pragma once

#include "tests/sim/driver/entry.h"

/* Those of an A100. Local memory is set aside for each thread that can run at once. */
enum { MULTIPROCESSORS = 108, THREADS_PER_MULTIPROCESSOR = 2048, THREADS_PER_BLOCK = 1024 };

CUresult device_check(CUdevice device);
int device_card(CUdevice device);

/* Under the lock. To make room, idle stream-ordered pools are trimmed and managed pages evicted. */
CUresult device_take(CUdevice device, size_t bytes);
void device_give(CUdevice device, size_t bytes);
