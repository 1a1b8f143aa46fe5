#include "shim/base/library.h"

#include "shim/base/loader.h"

static const struct {
    char name[12];
    char file[12];
} libraries[LIBRARY_COUNT] = {
    [LIBRARY_NONE] = {"the job", ""},
    [LIBRARY_CUDNN] = {"cuDNN", "libcudnn"},
    [LIBRARY_CUBLAS] = {"cuBLAS", "libcublas"},
    [LIBRARY_CUFFT] = {"cuFFT", "libcufft"},
    [LIBRARY_CUSOLVER] = {"cuSOLVER", "libcusolver"},
    [LIBRARY_CUSPARSE] = {"cuSPARSE", "libcusparse"},
    [LIBRARY_CURAND] = {"cuRAND", "libcurand"},
    [LIBRARY_NCCL] = {"NCCL", "libnccl"},
    [LIBRARY_NVSHMEM] = {"NVSHMEM", "libnvshmem"},
};

const char *library_name(enum library library)
{
    return libraries[library].name;
}

enum library library_of_path(const char *path)
{
    for (enum library library = LIBRARY_NONE + 1; library < LIBRARY_COUNT; library++)
        if (loader_file_starts(path, libraries[library].file))
            return library;
    return LIBRARY_NONE;
}
