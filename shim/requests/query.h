/* What the job is told about the card and about its pointers. Call these with no lock held. */
#pragma once

#include "pool/pool.h"
#include "shim/rules/callers.h"

#include <cuda.h>

/* Turns the driver's answer into the budget's. Either pointer may be NULL. */
void query_memory(enum caller caller, size_t *free, size_t *total);

/* The size of a card of `total` bytes, under the job's limit. */
size_t query_device_total(CUdevice device, size_t total);

/* Where `address` lies, in any pool. With `pin`, its block will never be kept idle. */
enum pool_place query_place(CUdeviceptr address, bool pin, struct pool_span *block);
