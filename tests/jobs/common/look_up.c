/* Finding a CUDA function by dlopen and dlsym, in the library that its name belongs to. */
#include "tests/jobs/common/job.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

/* Versions are tried from here downwards, so a job runs with whichever toolkit is installed. */
enum { NEWEST_SONAME = 15 };

/* The first matching prefix wins. */
static struct {
    const char *prefix, *library;
    _Atomic(void *) handle;
} libraries[] = {
    {"cudnn", "cudnn", NULL},       {"cublasLt", "cublasLt", NULL}, {"cublas", "cublas", NULL},
    {"cusolver", "cusolver", NULL}, {"cusparse", "cusparse", NULL}, {"curand", "curand", NULL},
    {"cufft", "cufft", NULL},       {"nccl", "nccl", NULL},         {"nvml", "nvidia-ml", NULL},
    {"cuda", "cudart", NULL},       {"cu", "cuda", NULL},
};

static void *open_newest(const char *library)
{
    for (int version = NEWEST_SONAME; version > 0; version--) {
        char soname[64];
        snprintf(soname, sizeof soname, "lib%s.so.%d", library, version);
        void *handle = dlopen(soname, RTLD_LAZY | RTLD_LOCAL);
        if (handle)
            return handle;
    }
    job_stop(JOB_SKIPPED, "lib%s is not installed", library);
}

void *job_look_up(const char *name)
{
    for (size_t i = 0; i < COUNT(libraries); i++) {
        if (strncmp(name, libraries[i].prefix, strlen(libraries[i].prefix)) != 0)
            continue;
        if (!libraries[i].handle)
            libraries[i].handle = open_newest(libraries[i].library);
        void *function = dlsym(libraries[i].handle, name);
        if (!function)
            job_stop(JOB_SKIPPED, "this lib%s has no %s", libraries[i].library, name);
        return function;
    }
    job_stop(JOB_MISUSED, "%s belongs to no known library", name);
}

void *job_proc_address(const char *name, int version, bool per_thread)
{
    void *function = NULL;
    cuuint64_t flags = per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                  : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
#if CUDA_VERSION >= 12000
    DRIVER(cuGetProcAddress, name, &function, version, flags, NULL);
#else
    DRIVER(cuGetProcAddress, name, &function, version, flags);
#endif
    EXPECT(function);
    return function;
}
