/* Following a holding, on whichever card it is, to its end. Call these with no lock held.
 *
 * Find it before the driver's call that may end it, and drop it after that call has succeeded. */
#pragma once

#include "shim/policy/holdings.h"

#include <cuda.h>

struct followed {
    struct card *card; /* NULL if the key is unknown; the calls below then do nothing */
    struct receipt receipt;
};

struct followed follow_find(struct holding_key key);
void follow_retain(struct followed followed);
void follow_drop(struct followed followed);

void follow_map(struct followed physical, CUdeviceptr address, size_t size);
void follow_unmap(CUdeviceptr address, size_t size);
