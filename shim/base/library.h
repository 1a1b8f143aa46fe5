/* The NVIDIA libraries that the reserve is kept for, and how their files are recognised. */
#pragma once

enum library {
    LIBRARY_NONE, /* the job's own code */
    LIBRARY_CUDNN,
    LIBRARY_CUBLAS, /* cuBLASLt too */
    LIBRARY_CUFFT,
    LIBRARY_CUSOLVER,
    LIBRARY_CUSPARSE,
    LIBRARY_CURAND,
    LIBRARY_NCCL,
    LIBRARY_NVSHMEM,
    LIBRARY_COUNT
};

/* The name as NVIDIA spells it: "cuDNN". */
const char *library_name(enum library library);

/* The library that the shared object at `path` is part of. Knows sub-libraries
 * (libcudnn_ops.so.9) and the names that wheels give (libcublas-1a2b3c4d.so.12). */
enum library library_of_path(const char *path);
