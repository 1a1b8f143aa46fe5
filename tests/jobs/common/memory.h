/* The ways in which a job takes device memory, and filling the card by one of them. */
#pragma once

#include "tests/jobs/common/job.h"

/* Takes `size` bytes on the current card for good. False when refused for lack of memory. */
typedef bool memory_way(size_t size);

/* "malloc", "expandable", "mapped", "async", "pitch", "array", "array3d" or "mipmap". */
memory_way *memory_way_named(const char *name);

/* Takes pieces of a size until refused, then of half that size, down to `smallest`. No size is
 * asked for again once refused. Returns the bytes taken. */
size_t memory_fill(memory_way *take, size_t smallest);

/* No way but "malloc" is asked for less: it is cuMemCreate's granularity. */
#define MEMORY_GRANULE (2 * MIB)

/* cudaMalloc; NULL when refused. */
void *memory_try(size_t size);

/* cudaMalloc that must succeed. */
void *memory_get(size_t size);

/* Allocates and frees a size several times over, which makes a pool want to keep it. */
void memory_churn(size_t size);

/* What cuMemCreate needs to make memory on the current card. */
CUmemAllocationProp memory_on_card(void);

/* Maps all of a cuMemCreate handle at a new address, for reading and writing. */
CUdeviceptr memory_map(CUmemGenericAllocationHandle handle, size_t size);

/* Writes a stamp on the first and last bytes of a block; finds whether it is there. */
void memory_stamp(void *block, size_t size, unsigned char stamp);
bool memory_has_stamp(const void *block, size_t size, unsigned char stamp);
