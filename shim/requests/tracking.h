/* Tracking a holding, on whichever card it is, to its end. Call these with no lock held.
 *
 * Find it before the driver's call that may end it, and drop it after that call has succeeded. */
#pragma once

#include "shim/card/holdings.h"

#include <cuda.h>

struct tracked {
    struct card *card; /* NULL if the key is unknown; the calls below then do nothing */
    struct receipt receipt;
};

struct tracked tracking_find(struct holding_key key);
void tracking_retain(struct tracked tracked);
void tracking_drop(struct tracked tracked);
