/* What the process and the file system show about a failed library, apart from memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "shim/base/library.h"

enum { EVIDENCE_PATH_MAX = 512 }; /* a longer path is cut, to keep the message short */

/* Paths are untrusted text. Zero and empty mean that nothing was found. */
struct evidence {
    char path[EVIDENCE_PATH_MAX]; /* of the library that failed */

    size_t cudnn_version;                 /* cudnnGetVersion() */
    size_t cudnn_cuda_version;            /* cudnnGetCudartVersion() */
    char foreign_part[EVIDENCE_PATH_MAX]; /* a loaded part of cuDNN from another installation */

    char cache[EVIDENCE_PATH_MAX]; /* the driver's kernel cache, if it has a fault */
    const char *cache_fault;       /* completes "the cache ..." */
};

/* `code` is any address in the library, or NULL. Takes the dynamic loader's lock. */
void evidence_gather(struct evidence *evidence, enum library library, const void *code);
