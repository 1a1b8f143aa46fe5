/* Jobs that make mistakes. They print each answer, and runs are compared by that. */
#include "tests/jobs/common/card.h"
#include "tests/jobs/common/memory.h"
#include "tests/jobs/common/scenario.h"
#include "tests/jobs/common/work.h"

#include <stdio.h>

#define TRY(call) printf("%s -> %d\n", #call, (int)(call))

/* Each is tried twice running, since a second asking may be treated in another way. */
static const size_t ODD_SIZES[] = {
    0,
    0,
    (size_t)1 << 50,
    (size_t)1 << 50,
    SIZE_MAX / 2 + 1,
    SIZE_MAX - 2 * MIB + 1,
    SIZE_MAX - 2 * MIB + 2,
    SIZE_MAX - 511,
    SIZE_MAX - 255,
    SIZE_MAX,
    SIZE_MAX,
};

/* The mistakes must leave the job able to work, with none of its blocks handed out twice. */
static void expect_health(size_t size)
{
    void *blocks[4];
    for (size_t i = 0; i < COUNT(blocks); i++) {
        blocks[i] = memory_get(size);
        memory_stamp(blocks[i], size, (unsigned char)i);
    }
    for (size_t i = 0; i < COUNT(blocks); i++) {
        EXPECT(memory_has_stamp(blocks[i], size, (unsigned char)i));
        RUNTIME(cudaFree, blocks[i]);
    }
}

static void try_size(size_t size)
{
    CUdeviceptr address = 0;
    void *pointer = NULL;
    size_t pitch = 0;
    CUarray array = NULL;
    CUmemGenericAllocationHandle handle = 0;
    CUmemAllocationProp properties = memory_on_card();
    CUDA_ARRAY_DESCRIPTOR square = {size, size, CU_AD_FORMAT_FLOAT, 4};
    CUDA_ARRAY3D_DESCRIPTOR cube = {size, size, size, CU_AD_FORMAT_FLOAT, 4, 0};

    printf("size %#zx\n", size);
    TRY(cuMemAlloc(&address, size));
    TRY(cudaMalloc(&pointer, size));
    TRY(cudaGetLastError());
    TRY(cuMemAllocPitch(&address, &pitch, size, 1, 4));
    TRY(cuMemAllocPitch(&address, &pitch, 512, size, 4));
    TRY(cuMemAllocPitch(&address, &pitch, size, size, 4));
    TRY(cuMemAllocAsync(&address, size, NULL));
    TRY(cuMemCreate(&handle, size, &properties, 0));
    TRY(cuArrayCreate(&array, &square));
    TRY(cuArray3DCreate(&array, &cube));
}

SCENARIO(odd_sizes, "zero, huge and overflowing sizes get the driver's answer")
{
    card_use(0);
    memory_churn(512);
    for (size_t i = 0; i < COUNT(ODD_SIZES); i++)
        try_size(ODD_SIZES[i]);
    expect_health(512);
}

/* Most of these are made with a size beyond what is free too: the argument is judged first. */
SCENARIO(bad_arguments, "NULL and other bad arguments get the driver's answer")
{
    CUdeviceptr address = 0;
    size_t figure = 0;
    CUarray array = NULL;
    CUmemGenericAllocationHandle handle = 0;
    card_use(0);
    memory_churn(2 * MIB);
    CUmemAllocationProp properties = memory_on_card();
    CUmemAllocationProp nowhere = properties;
    nowhere.location.id = 99;

    const size_t sizes[] = {2 * MIB, (card_shown().free / MEMORY_GRANULE + 8) * MEMORY_GRANULE};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        size_t size = sizes[i];
        TRY(cuMemAlloc(NULL, size));
        TRY(cudaMalloc(NULL, size));
        TRY(cuMemAllocPitch(NULL, &figure, 64 * KIB, size / (64 * KIB), 4));
        TRY(cuMemAllocPitch(&address, NULL, 64 * KIB, size / (64 * KIB), 4));
        TRY(cuMemAllocPitch(&address, &figure, 64 * KIB, size / (64 * KIB), 3));
        TRY(cuMemAllocAsync(NULL, size, NULL));
        TRY(cuMemCreate(NULL, size, &properties, 0));
        TRY(cuMemCreate(&handle, size, NULL, 0));
        TRY(cuMemCreate(&handle, size, &nowhere, 0));
        TRY(cuMemCreate(&handle, size, &properties, 1));
        TRY(cuMemCreate(&handle, size + 1, &properties, 0));
    }
    TRY(cuArrayCreate(&array, NULL));
    TRY(cuArray3DCreate(&array, NULL));
    TRY(cuArrayDestroy(NULL));
    TRY(cuMemRelease(0));
    TRY(cuMemFree(0));
    TRY(cudaFree(NULL));
    TRY(cuMemGetInfo(NULL, NULL));
    TRY(cuMemGetInfo(&figure, NULL));
    TRY(cuMemGetInfo(NULL, &figure));
    TRY(cuDeviceTotalMem(NULL, 0));
    TRY(cuDeviceTotalMem(&figure, 99));
    TRY(cuLaunchKernel(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    TRY(cuCtxDestroy(NULL));
    TRY(cuDevicePrimaryCtxReset(99));
    TRY(cuDevicePrimaryCtxRelease(99));
    TRY(cudaGetLastError());
    expect_health(2 * MIB);
}

static void free_badly(size_t size)
{
    CUdeviceptr block = job_address(memory_get(size));
    CUipcMemHandle exported;
    printf("size %zu\n", size);
    TRY(cuMemFree(block + 256));
    TRY(cuMemFree(block + size - 1));
    TRY(cuMemFree(block));
    TRY(cuMemFree(block));
    TRY(cudaFree(job_pointer(block)));
    TRY(cudaGetLastError());
    TRY(cuMemFreeAsync(block, NULL));
    TRY(cuMemFree(block + 256));
    TRY(cuIpcGetMemHandle(&exported, 0));
    expect_health(size);
}

SCENARIO(bad_frees, "double, interior and foreign frees get the driver's answer")
{
    static const size_t sizes[] = {KIB, 4 * MIB};
    card_use(0);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        free_badly(sizes[i]);
        memory_churn(sizes[i]);
        free_badly(sizes[i]);
    }

    CUdeviceptr managed = 0;
    CUdeviceptr ordered = 0;
    DRIVER(cuMemAllocManaged, &managed, MIB, CU_MEM_ATTACH_GLOBAL);
    DRIVER(cuMemAllocAsync, &ordered, MIB, NULL);
    TRY(cuMemFree(job_address(&managed)));
    TRY(cuMemFree(job_address(sizes)));
    TRY(cuMemFree((CUdeviceptr)-1));
    TRY(cuMemFree(managed));
    TRY(cuMemFree(ordered));

    /* A block may be freed from another context than its own. */
    CUdeviceptr block = job_address(memory_get(sizes[1]));
    CUcontext other = card_new_context(0);
    TRY(cuMemFree(block));
    TRY(cuMemFree(block));
    DRIVER(cuCtxDestroy, other);
    expect_health(sizes[1]);
}

SCENARIO(host_memory_on_a_full_card, "host-located cuMemCreate takes nothing from the card")
{
#if CUDA_VERSION >= 12020
    card_use(0);
    CUmemGenericAllocationHandle handle = 0;
    CUmemAllocationProp properties = memory_on_card();
    properties.location = (CUmemLocation){.type = CU_MEM_LOCATION_TYPE_HOST_NUMA, .id = 0};
    memory_get(card_shown().free - 32 * MIB);
    size_t before = card_shown().free;
    TRY(cuMemCreate(&handle, 64 * MIB, &properties, 0));
    EXPECT(card_shown().free + 4 * MIB >= before);
    TRY(cuMemRelease(handle));
#else
    job_stop(JOB_SKIPPED, "needs CUDA 12.2");
#endif
}

static void *call_without_a_context(void *block)
{
    CUdeviceptr address = 0;
    size_t figure = 0;
    CUcontext context = NULL;
    CUmemGenericAllocationHandle handle = 0;
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = 0}};
    TRY(cuMemAlloc(&address, 2 * MIB));
    TRY(cuMemAlloc(&address, SIZE_MAX));
    TRY(cuMemAllocPitch(&address, &figure, KIB, KIB, 4));
    TRY(cuMemAllocAsync(&address, 2 * MIB, NULL));
    TRY(cuMemGetInfo(&figure, &figure));
    TRY(cuMemFree(job_address(block)));
    TRY(cuMemCreate(&handle, 2 * MIB, &properties, 0));
    TRY(cuMemRelease(handle));
    TRY(cuCtxGetCurrent(&context));
    EXPECT(!context);
    return NULL;
}

SCENARIO(calls_without_a_context, "calls with no context get the driver's answer, and make none")
{
    puts("before cuInit");
    call_without_a_context(NULL);

    puts("before any context");
    CUdevice device = card_numbered(0);
    call_without_a_context(NULL);
    unsigned flags = 0;
    int active = 0;
    DRIVER(cuDevicePrimaryCtxGetState, device, &flags, &active);
    EXPECT(!active);

    puts("on a new thread");
    card_use(0);
    memory_churn(2 * MIB);
    void *block = memory_get(2 * MIB);
    job_join(job_thread(call_without_a_context, block));
    expect_health(2 * MIB);

    puts("after a reset");
    block = memory_get(2 * MIB);
    DRIVER(cuDevicePrimaryCtxReset, device);
    CUdeviceptr address = 0;
    TRY(cuMemAlloc(&address, 2 * MIB));
    TRY(cuMemFree(job_address(block)));
}
