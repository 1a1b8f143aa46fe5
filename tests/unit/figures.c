#include "tests/unit/figures.h"

struct snapshot figures_full_card(void)
{
    return (struct snapshot){
        .ms = 1000,
        .name = "Card",
        .total = 16 * GiB,
        .free = 48 * MiB,
        .size = 128 * MiB,
        .live = 16 * GiB - 448 * MiB,
        .libraries[LIBRARY_CUBLAS] = 100 * MiB,
    };
}

struct failure figures_failure(void)
{
    return (struct failure){
        .call = "cudnnCreate",
        .library = LIBRARY_CUDNN,
        .status = INTERNAL_ERROR,
        .allocation_failed = true,
        .allocation_bytes = 80 * MiB,
        .driver_version = 12040,
        .card = figures_full_card(),
    };
}

struct convolution figures_convolution(void)
{
    return (struct convolution){
        .input = {DESCRIPTOR_READ, .rank = 4, .dims = {32, 300, 882, 1},
                  .strides = {264600, 882, 1, 1}},
        .filter = {DESCRIPTOR_READ, .rank = 4, .dims = {300, 300, 3, 1}},
        .output = {DESCRIPTOR_READ, .rank = 4, .dims = {32, 300, 880, 1},
                   .strides = {264000, 880, 1, 1}},
        .state = DESCRIPTOR_READ,
        .groups = 1,
        .spatial_rank = 2,
        .stride = {1, 1},
        .dilation = {1, 1},
    };
}
