/* The statuses of the driver and the libraries: their names, and what they say about the cause. */
#pragma once

#include <stdbool.h>

#include "shim/base/library.h"

enum status_kind {
    STATUS_VAGUE,       /* could be anything, memory included */
    STATUS_NO_MEMORY,   /* on the card */
    STATUS_HOST_MEMORY, /* not on the card */
    STATUS_BAD_PARAM,
    STATUS_UNSUPPORTED, /* what a framework meets while it looks for an algorithm */
    STATUS_MISMATCH,    /* between the library and the driver, the card or its own parts */
    STATUS_FAULT,       /* a kernel faulted, and the context is dead */
    STATUS_OTHER,       /* known, and nothing to do with memory */
};

/* NCCL's one status for whatever CUDA told it. Its others are about the network or the caller. */
enum { NCCL_UNHANDLED_CUDA_ERROR = 1 };

struct status {
    char name[80]; /* as the vendor's header spells it, or "status N" */
    enum status_kind kind;
};

struct status status_of_driver(int result);

/* cuDNN renumbered its statuses in version 9, but the two numberings do not overlap. */
struct status status_of_library(enum library library, int status);
