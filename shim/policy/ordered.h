/* The driver's stream-ordered pools that a process uses on one card. What they have reserved
 * counts as the job's. The card's lock guards this. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>

enum {
    ORDERED_POOLS = 64,      /* frameworks make one for each card; any beyond go uncounted */
    ORDERED_STEP = 32 << 20, /* what the driver's pools grow by */
};

struct ordered {
    CUmemoryPool pools[ORDERED_POOLS];
    size_t count;
    size_t reserved; /* by all of them, as last measured */
};

bool ordered_has(const struct ordered *ordered, CUmemoryPool pool);
void ordered_add(struct ordered *ordered, CUmemoryPool pool);
void ordered_remove(struct ordered *ordered, CUmemoryPool pool);

/* Updates `reserved`, and says whether it changed. */
bool ordered_measure(struct ordered *ordered);

/* How much of `size` bytes `pool` cannot serve without growing. */
size_t ordered_shortfall(CUmemoryPool pool, size_t size);

/* Gives back what the pools do not use, as the driver does when a real card is full. */
void ordered_trim(const struct ordered *ordered);
