#include "shim/report/status.h"

#include <cuda.h>
#include <stddef.h>
#include <stdio.h>

struct entry {
    int status;
    const char *name; /* without the prefix; NULL ends a table */
    enum status_kind kind;
};

#define DRIVER(name, kind)                      \
    {                                           \
        CUDA_ERROR_##name, #name, STATUS_##kind \
    }
static const struct entry driver[] = {
    DRIVER(OUT_OF_MEMORY, NO_MEMORY),
    DRIVER(NOT_INITIALIZED, OTHER),
    DRIVER(DEINITIALIZED, OTHER),
    DRIVER(NO_DEVICE, OTHER),
    DRIVER(INVALID_VALUE, OTHER),
    DRIVER(INVALID_IMAGE, OTHER),
    DRIVER(INVALID_CONTEXT, OTHER),
    DRIVER(INVALID_HANDLE, OTHER),
    DRIVER(INVALID_PTX, OTHER),
    DRIVER(CONTEXT_IS_DESTROYED, OTHER),
    DRIVER(LAUNCH_OUT_OF_RESOURCES, OTHER),
    DRIVER(NO_BINARY_FOR_GPU, MISMATCH),
    DRIVER(UNSUPPORTED_PTX_VERSION, MISMATCH),
    DRIVER(SYSTEM_DRIVER_MISMATCH, MISMATCH),
    DRIVER(ECC_UNCORRECTABLE, FAULT),
    DRIVER(ILLEGAL_ADDRESS, FAULT),
    DRIVER(LAUNCH_TIMEOUT, FAULT),
    DRIVER(ASSERT, FAULT),
    DRIVER(HARDWARE_STACK_ERROR, FAULT),
    DRIVER(ILLEGAL_INSTRUCTION, FAULT),
    DRIVER(MISALIGNED_ADDRESS, FAULT),
    DRIVER(INVALID_ADDRESS_SPACE, FAULT),
    DRIVER(INVALID_PC, FAULT),
    DRIVER(LAUNCH_FAILED, FAULT),
    DRIVER(UNKNOWN, VAGUE),
    {0},
};

/* The libraries' headers are not needed to build; a test holds these numbers against them. */
static const struct entry cudnn[] = {
    {1, "NOT_INITIALIZED", STATUS_VAGUE},
    {2, "ALLOC_FAILED", STATUS_VAGUE}, /* before version 9, the host's memory or the card's */
    {3, "BAD_PARAM", STATUS_BAD_PARAM},
    {4, "INTERNAL_ERROR", STATUS_VAGUE},
    {5, "INVALID_VALUE", STATUS_OTHER},
    {6, "ARCH_MISMATCH", STATUS_MISMATCH},
    {7, "MAPPING_ERROR", STATUS_VAGUE},
    {8, "EXECUTION_FAILED", STATUS_VAGUE},
    {9, "NOT_SUPPORTED", STATUS_UNSUPPORTED},
    {14, "VERSION_MISMATCH", STATUS_MISMATCH},

    {1001, "NOT_INITIALIZED", STATUS_VAGUE},
    {1002, "SUBLIBRARY_VERSION_MISMATCH", STATUS_MISMATCH},
    {1008, "SUBLIBRARY_LOADING_FAILED", STATUS_MISMATCH},
    {2000, "BAD_PARAM", STATUS_BAD_PARAM},
    {2002, "BAD_PARAM_NULL_POINTER", STATUS_BAD_PARAM},
    {2003, "BAD_PARAM_MISALIGNED_POINTER", STATUS_BAD_PARAM},
    {2004, "BAD_PARAM_NOT_FINALIZED", STATUS_BAD_PARAM},
    {2005, "BAD_PARAM_OUT_OF_BOUND", STATUS_BAD_PARAM},
    {2006, "BAD_PARAM_SIZE_INSUFFICIENT", STATUS_BAD_PARAM},
    {2007, "BAD_PARAM_STREAM_MISMATCH", STATUS_BAD_PARAM},
    {2008, "BAD_PARAM_SHAPE_MISMATCH", STATUS_BAD_PARAM},
    {3000, "NOT_SUPPORTED", STATUS_UNSUPPORTED},
    {3005, "NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER", STATUS_MISMATCH},
    {3006, "NOT_SUPPORTED_INCOMPATIBLE_CUDART", STATUS_MISMATCH},
    {3007, "NOT_SUPPORTED_ARCH_MISMATCH", STATUS_MISMATCH},
    {3009, "NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE", STATUS_MISMATCH},
    {4000, "INTERNAL_ERROR", STATUS_VAGUE},
    {4001, "INTERNAL_ERROR_COMPILATION_FAILED", STATUS_VAGUE},
    {4003, "INTERNAL_ERROR_HOST_ALLOCATION_FAILED", STATUS_HOST_MEMORY},
    {4004, "INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", STATUS_NO_MEMORY},
    {5000, "EXECUTION_FAILED", STATUS_VAGUE},
    {5001, "EXECUTION_FAILED_CUDA_DRIVER", STATUS_VAGUE},
    {5002, "EXECUTION_FAILED_CUBLAS", STATUS_VAGUE},
    {5003, "EXECUTION_FAILED_CUDART", STATUS_VAGUE},
    {0},
};

/* cuDNN 9 gives each family of statuses a thousand numbers, and adds to them. */
enum { CUDNN_FAMILY = 1000 };

static const struct entry cublas[] = {
    {1, "NOT_INITIALIZED", STATUS_VAGUE},
    {3, "ALLOC_FAILED", STATUS_VAGUE},
    {7, "INVALID_VALUE", STATUS_OTHER},
    {8, "ARCH_MISMATCH", STATUS_MISMATCH},
    {13, "EXECUTION_FAILED", STATUS_VAGUE},
    {14, "INTERNAL_ERROR", STATUS_VAGUE},
    {0},
};

static const struct entry cusolver_and_cusparse[] = {
    {1, "NOT_INITIALIZED", STATUS_VAGUE},
    {2, "ALLOC_FAILED", STATUS_VAGUE},
    {3, "INVALID_VALUE", STATUS_OTHER},
    {4, "ARCH_MISMATCH", STATUS_MISMATCH},
    {6, "EXECUTION_FAILED", STATUS_VAGUE},
    {7, "INTERNAL_ERROR", STATUS_VAGUE},
    {0},
};

static const struct entry curand[] = {
    {100, "VERSION_MISMATCH", STATUS_MISMATCH},
    {102, "ALLOCATION_FAILED", STATUS_VAGUE},
    {103, "TYPE_ERROR", STATUS_OTHER},
    {203, "INITIALIZATION_FAILED", STATUS_VAGUE},
    {204, "ARCH_MISMATCH", STATUS_MISMATCH},
    {999, "INTERNAL_ERROR", STATUS_VAGUE},
    {0},
};

static const struct {
    const char *prefix;
    const struct entry *entries;
} libraries[LIBRARY_COUNT] = {
    [LIBRARY_CUDNN] = {"CUDNN_STATUS_", cudnn},
    [LIBRARY_CUBLAS] = {"CUBLAS_STATUS_", cublas},
    [LIBRARY_CUSOLVER] = {"CUSOLVER_STATUS_", cusolver_and_cusparse},
    [LIBRARY_CUSPARSE] = {"CUSPARSE_STATUS_", cusolver_and_cusparse},
    [LIBRARY_CURAND] = {"CURAND_STATUS_", curand},
};

static const struct entry *find(const struct entry *entries, int status)
{
    for (; entries && entries->name; entries++)
        if (entries->status == status)
            return entries;
    return NULL;
}

static struct status describe(const char *prefix, const struct entry *entry, int number)
{
    struct status status = {.kind = entry ? entry->kind : STATUS_VAGUE};
    if (!entry)
        snprintf(status.name, sizeof status.name, "status %d", number);
    else if (entry->status == number)
        snprintf(status.name, sizeof status.name, "%s%s", prefix, entry->name);
    else
        snprintf(status.name, sizeof status.name, "%s%s (%d)", prefix, entry->name, number);
    return status;
}

struct status status_of_driver(int result)
{
    const struct entry *entry = find(driver, result);
    struct status status = describe("CUDA_ERROR_", entry, result);
    if (!entry)
        status.kind = STATUS_OTHER; /* the driver has one way to say that memory ran out */
    return status;
}

struct status status_of_library(enum library library, int status)
{
    const struct entry *entry = find(libraries[library].entries, status);
    if (!entry && library == LIBRARY_CUDNN)
        entry = find(cudnn, status - status % CUDNN_FAMILY);
    return describe(libraries[library].prefix, entry, status);
}
