/* Which cuMemCreate memory is mapped where. A mapping is a reference to it, so the memory counts
 * until it is unmapped. Call these with no lock held. */
#pragma once

#include "shim/requests/tracking.h"

/* After cuMemMap. */
void mappings_add(struct tracked physical, CUdeviceptr address, size_t size);

/* Around cuMemUnmap. The mappings are taken out first, since another thread may map the same
 * addresses as soon as the driver has done. */
struct mapping *mappings_take(CUdeviceptr address, size_t size);
void mappings_finish(struct mapping *taken, bool unmapped);
