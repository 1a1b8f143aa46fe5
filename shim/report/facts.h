/* Everything that was gathered about a failure. What could not be is all zeroes. */
#pragma once

#include "shim/report/convolution.h"
#include "shim/report/evidence.h"
#include "shim/report/failure.h"
#include "shim/report/nvml.h"

struct facts {
    struct failure failure;
    struct evidence evidence;
    struct neighbours neighbours;
    bool described; /* `descriptors` was read */
    struct convolution descriptors;
};
