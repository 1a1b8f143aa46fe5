#include "tests/unit/figures.h"

#include <cuda.h>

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
        .has_queried = true,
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

struct failure figures_refusal(uint64_t bytes)
{
    struct failure failure = {
        .call = "cuMemAlloc_v2",
        .refused = true,
        .driver_call = true,
        .status = CUDA_ERROR_OUT_OF_MEMORY,
        .allocation_failed = true,
        .allocation_bytes = bytes,
        .driver_version = 12040,
        .card = figures_full_card(),
    };
    struct snapshot *card = &failure.card;
    card->live = 10 * GiB;
    card->free = 5 * GiB + 512 * MiB;
    card->size = card->wanted = GiB;
    refusals_add(&card->refusals, (struct refusal){.bytes = bytes,
                                                   .ms = card->ms,
                                                   .offer = card->free - card->size,
                                                   .kept = card->size,
                                                   .withheld = bytes <= card->free,
                                                   .last_try = true});
    return failure;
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
