/* Jobs that take memory in other ways than cudaMalloc, give it back, and want it again. */
#include "tests/jobs/common/card.h"
#include "tests/jobs/common/memory.h"
#include "tests/jobs/common/scenario.h"

#define BLOCK (256 * MIB)

/* What was free before the job took anything. */
static size_t at_first;

static void begin(void)
{
    card_use(0);
    at_first = card_shown().free;
}

static void expect_taken(void)
{
    EXPECT(card_shown().free + BLOCK <= at_first + CARD_NOISE);
}

static void expect_returned(void)
{
    EXPECT(card_shown().free + CARD_NOISE >= at_first);
}

static void expect_all_can_be_had(void)
{
    memory_get(at_first - CARD_NOISE);
}

SCENARIO(mapped_memory_lives_until_its_last_use,
         "cuMemCreate memory counts until its last handle and mapping are gone")
{
    begin();
    CUmemAllocationProp properties = memory_on_card();
    CUmemGenericAllocationHandle handle = 0;

    DRIVER(cuMemCreate, &handle, BLOCK, &properties, 0);
    CUdeviceptr first = memory_map(handle, BLOCK);
    CUdeviceptr second = memory_map(handle, BLOCK);
    DRIVER(cuMemRelease, handle);
    memory_stamp(job_pointer(first), BLOCK, 13);
    DRIVER(cuMemUnmap, first, BLOCK);
    expect_taken();
    EXPECT(memory_has_stamp(job_pointer(second), BLOCK, 13));

    DRIVER(cuMemRetainAllocationHandle, &handle, job_pointer(second + MIB));
    DRIVER(cuMemUnmap, second, BLOCK);
    expect_taken();
    DRIVER(cuMemRelease, handle);
    expect_returned();
    expect_all_can_be_had();
}

SCENARIO(other_kinds_are_returned, "pitched, array and stream-ordered memory comes back when freed")
{
    const size_t row = 64 * KIB;
    begin();

    CUdeviceptr block = 0;
    size_t pitch = 0;
    DRIVER(cuMemAllocPitch, &block, &pitch, row, BLOCK / row, 4);
    expect_taken();
    DRIVER(cuMemFree, block);
    expect_returned();

    CUarray array = NULL;
    CUDA_ARRAY_DESCRIPTOR shape = {row / sizeof(float), BLOCK / row, CU_AD_FORMAT_FLOAT, 1};
    DRIVER(cuArrayCreate, &array, &shape);
    expect_taken();
    DRIVER(cuArrayDestroy, array);
    expect_returned();

    DRIVER(cuMemAllocAsync, &block, BLOCK, NULL);
    expect_taken();
    DRIVER(cuMemFreeAsync, block, NULL);
    DRIVER(cuCtxSynchronize);
    expect_returned();
    expect_all_can_be_had();
}
