#include "tests/jobs/common/card.h"

#include <stdio.h>

/* The little of nvml.h that is needed here: the small header wheels do not have it. */
struct nvml_memory {
    unsigned long long total, free, used;
};
enum { NVML_ERROR_INSUFFICIENT_SIZE = 7, NVML_TEXT_SIZE = 96 };
int nvmlInit_v2(void);
int nvmlSystemGetDriverVersion(char *version, unsigned length);
int nvmlDeviceGetHandleByUUID(const char *uuid, void **device);
int nvmlDeviceGetMemoryInfo(void *device, struct nvml_memory *memory);
int nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count, void *processes);

#define NVML(name, ...) check_nvml(#name, LATE(name)(__VA_ARGS__))

/* NVML is the job's measuring stick, not its subject: without it there is no verdict. */
static void check_nvml(const char *call, int status)
{
    if (status != 0)
        job_stop(JOB_SKIPPED, "%s failed: NVML error %d", call, status);
}

/* By UUID, since NVML numbers the cards in its own order and ignores CUDA_VISIBLE_DEVICES. */
static void *nvml_device(CUdevice device)
{
    CUuuid uuid;
    DRIVER(cuDeviceGetUuid, &uuid, device);
    char text[NVML_TEXT_SIZE] = "GPU";
    char *end = text + 3;
    for (size_t i = 0; i < sizeof uuid.bytes; i++) {
        bool starts_group = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
        end += snprintf(end, 4, "%s%02x", starts_group ? "-" : "", (unsigned char)uuid.bytes[i]);
    }
    void *handle = NULL;
    NVML(nvmlInit_v2);
    NVML(nvmlDeviceGetHandleByUUID, text, &handle);
    return handle;
}

void card_use(int ordinal)
{
    RUNTIME(cudaSetDevice, ordinal);
    RUNTIME(cudaFree, NULL); /* before CUDA 12, this is what makes the context */
}

CUdevice card_numbered(int ordinal)
{
    int count = 0;
    CUdevice device = 0;
    DRIVER(cuInit, 0);
    DRIVER(cuDeviceGetCount, &count);
    if (ordinal >= count)
        job_stop(JOB_SKIPPED, "needs %d cards", ordinal + 1);
    DRIVER(cuDeviceGet, &device, ordinal);
    return device;
}

CUcontext card_new_context(int ordinal)
{
    CUdevice device = card_numbered(ordinal);
    CUcontext context = NULL;
#if CUDA_VERSION >= 13000
    DRIVER(cuCtxCreate, &context, NULL, 0, device);
#else
    DRIVER(cuCtxCreate, &context, 0, device);
#endif
    return context;
}

CUdevice card_current(void)
{
    CUdevice device = 0;
    DRIVER(cuCtxGetDevice, &device);
    return device;
}

int card_attribute(CUdevice_attribute attribute)
{
    int value = 0;
    DRIVER(cuDeviceGetAttribute, &value, attribute, card_current());
    return value;
}

size_t card_resident_threads(void)
{
    return (size_t)card_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
           (size_t)card_attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
}

struct card_memory card_shown(void)
{
    struct card_memory memory = {0};
    RUNTIME(cudaMemGetInfo, &memory.free, &memory.total);
    return memory;
}

struct card_memory card_actual(CUdevice device)
{
    struct nvml_memory memory = {0};
    NVML(nvmlDeviceGetMemoryInfo, nvml_device(device), &memory);
    return (struct card_memory){.free = memory.free, .total = memory.total};
}

unsigned card_processes(CUdevice device)
{
    /* Given no room for the list, NVML reports how long it is. */
    unsigned count = 0;
    int status = LATE(nvmlDeviceGetComputeRunningProcesses_v3)(nvml_device(device), &count, NULL);
    if (status != NVML_ERROR_INSUFFICIENT_SIZE)
        check_nvml("nvmlDeviceGetComputeRunningProcesses", status);
    return count;
}

const char *card_driver_release(void)
{
    static char release[NVML_TEXT_SIZE];
    NVML(nvmlInit_v2);
    NVML(nvmlSystemGetDriverVersion, release, sizeof release);
    return release;
}
