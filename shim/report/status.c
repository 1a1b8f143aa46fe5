#include "shim/report/status.h"

#include <cuda.h>
#include <stddef.h>
#include <stdio.h>

struct entry {
    int status;
    enum status_kind kind;
    const char *name; /* without the prefix; NULL ends a table */
};

#define DRIVER(name, kind)                      \
    {                                           \
        CUDA_ERROR_##name, STATUS_##kind, #name \
    }
static const struct entry driver[] = {
    DRIVER(OUT_OF_MEMORY, NO_MEMORY),
    DRIVER(NOT_INITIALIZED, OTHER),
    DRIVER(DEINITIALIZED, OTHER),
    DRIVER(NO_DEVICE, OTHER),
    DRIVER(DEVICE_UNAVAILABLE, OTHER),
    DRIVER(INVALID_DEVICE, OTHER),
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
    {1, STATUS_VAGUE, "NOT_INITIALIZED"},
    {2, STATUS_VAGUE, "ALLOC_FAILED"}, /* before version 9, the host's memory or the card's */
    {3, STATUS_BAD_PARAM, "BAD_PARAM"},
    {4, STATUS_VAGUE, "INTERNAL_ERROR"},
    {5, STATUS_OTHER, "INVALID_VALUE"},
    {6, STATUS_MISMATCH, "ARCH_MISMATCH"},
    {7, STATUS_VAGUE, "MAPPING_ERROR"},
    {8, STATUS_VAGUE, "EXECUTION_FAILED"},
    {9, STATUS_UNSUPPORTED, "NOT_SUPPORTED"},
    {14, STATUS_MISMATCH, "VERSION_MISMATCH"},

    {1001, STATUS_VAGUE, "NOT_INITIALIZED"},
    {1002, STATUS_MISMATCH, "SUBLIBRARY_VERSION_MISMATCH"},
    {1008, STATUS_MISMATCH, "SUBLIBRARY_LOADING_FAILED"},
    {2000, STATUS_BAD_PARAM, "BAD_PARAM"},
    {2002, STATUS_BAD_PARAM, "BAD_PARAM_NULL_POINTER"},
    {2003, STATUS_BAD_PARAM, "BAD_PARAM_MISALIGNED_POINTER"},
    {2004, STATUS_BAD_PARAM, "BAD_PARAM_NOT_FINALIZED"},
    {2005, STATUS_BAD_PARAM, "BAD_PARAM_OUT_OF_BOUND"},
    {2006, STATUS_BAD_PARAM, "BAD_PARAM_SIZE_INSUFFICIENT"},
    {2007, STATUS_BAD_PARAM, "BAD_PARAM_STREAM_MISMATCH"},
    {2008, STATUS_BAD_PARAM, "BAD_PARAM_SHAPE_MISMATCH"},
    {3000, STATUS_UNSUPPORTED, "NOT_SUPPORTED"},
    {3005, STATUS_MISMATCH, "NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER"},
    {3006, STATUS_MISMATCH, "NOT_SUPPORTED_INCOMPATIBLE_CUDART"},
    {3007, STATUS_MISMATCH, "NOT_SUPPORTED_ARCH_MISMATCH"},
    {3009, STATUS_MISMATCH, "NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE"},
    {4000, STATUS_VAGUE, "INTERNAL_ERROR"},
    {4001, STATUS_VAGUE, "INTERNAL_ERROR_COMPILATION_FAILED"},
    {4003, STATUS_HOST_MEMORY, "INTERNAL_ERROR_HOST_ALLOCATION_FAILED"},
    {4004, STATUS_NO_MEMORY, "INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"},
    {5000, STATUS_VAGUE, "EXECUTION_FAILED"},
    {5001, STATUS_VAGUE, "EXECUTION_FAILED_CUDA_DRIVER"},
    {5002, STATUS_VAGUE, "EXECUTION_FAILED_CUBLAS"},
    {5003, STATUS_VAGUE, "EXECUTION_FAILED_CUDART"},
    {0},
};

/* cuDNN 9 gives each family of statuses a thousand numbers, and adds to them. */
enum { CUDNN_FAMILY = 1000 };

static const struct entry cublas[] = {
    {1, STATUS_VAGUE, "NOT_INITIALIZED"},
    {3, STATUS_VAGUE, "ALLOC_FAILED"},
    {7, STATUS_OTHER, "INVALID_VALUE"},
    {8, STATUS_MISMATCH, "ARCH_MISMATCH"},
    {13, STATUS_VAGUE, "EXECUTION_FAILED"},
    {14, STATUS_VAGUE, "INTERNAL_ERROR"},
    {0},
};

static const struct entry cusolver_and_cusparse[] = {
    {1, STATUS_VAGUE, "NOT_INITIALIZED"},
    {2, STATUS_VAGUE, "ALLOC_FAILED"},
    {3, STATUS_OTHER, "INVALID_VALUE"},
    {4, STATUS_MISMATCH, "ARCH_MISMATCH"},
    {6, STATUS_VAGUE, "EXECUTION_FAILED"},
    {7, STATUS_VAGUE, "INTERNAL_ERROR"},
    {0},
};

static const struct entry curand[] = {
    {100, STATUS_MISMATCH, "VERSION_MISMATCH"},
    {102, STATUS_VAGUE, "ALLOCATION_FAILED"},
    {103, STATUS_OTHER, "TYPE_ERROR"},
    {203, STATUS_VAGUE, "INITIALIZATION_FAILED"},
    {204, STATUS_MISMATCH, "ARCH_MISMATCH"},
    {999, STATUS_VAGUE, "INTERNAL_ERROR"},
    {0},
};

static const struct entry nccl[] = {
    {NCCL_UNHANDLED_CUDA_ERROR, STATUS_VAGUE, "UnhandledCudaError"},
    {0},
};

/* The runtime has the driver's numbers, under other names. */
static const struct entry runtime[] = {
    {3, STATUS_OTHER, "InitializationError"},
    {0},
};

static const struct {
    const char *prefix;
    const struct entry *entries;
} libraries[LIBRARY_COUNT] = {
    [LIBRARY_NONE] = {"cudaError", runtime},
    [LIBRARY_CUDNN] = {"CUDNN_STATUS_", cudnn},
    [LIBRARY_CUBLAS] = {"CUBLAS_STATUS_", cublas},
    [LIBRARY_CUSOLVER] = {"CUSOLVER_STATUS_", cusolver_and_cusparse},
    [LIBRARY_CUSPARSE] = {"CUSPARSE_STATUS_", cusolver_and_cusparse},
    [LIBRARY_CURAND] = {"CURAND_STATUS_", curand},
    [LIBRARY_NCCL] = {"nccl", nccl},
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
