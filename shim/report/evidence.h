/* What the process and the file system show about a failure, apart from the card's figures. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shim/report/failure.h"

enum { EVIDENCE_PATH_MAX = 512 }; /* a longer path is cut, to keep the message short */

/* A framework that takes most of the card as it starts, and how it is told not to. */
struct preallocator {
    char file[20]; /* part of the path of its allocator's code */
    char name[12];
    char variable[32];
    char value[24];
};

/* Paths are untrusted text. Zero and empty mean that nothing was found. */
struct evidence {
    char path[EVIDENCE_PATH_MAX]; /* of the library that failed */

    size_t cudnn_version;                 /* cudnnGetVersion() */
    size_t cudnn_cuda_version;            /* cudnnGetCudartVersion() */
    char foreign_part[EVIDENCE_PATH_MAX]; /* a loaded part of it from another installation */

    char cache[EVIDENCE_PATH_MAX]; /* the driver's kernel cache, if there is one */
    const char *cache_fault;       /* completes "the cache ..." */
    bool cache_is_chosen; /* by CUDA_CACHE_PATH, so the directory may hold the user's files too */

    const struct preallocator *preallocator; /* whose the card's preallocation is */
    bool failed_in_preallocator;             /* it made the call that failed, too */

    char late_shim[EVIDENCE_PATH_MAX]; /* the shim's own path, if it was not preloaded */
};

/* Takes the dynamic loader's lock. */
void evidence_gather(struct evidence *evidence, const struct failure *failure);
