/* Steps that take device memory and give it back. */
#include "tests/jobs/common/memory.h"

#include "tests/jobs/steps/steps.h"

#include <stdio.h>
#include <string.h>

enum { MOST_BLOCKS = 1 << 16 };

/* Blocks from cudaMalloc or cuMemAlloc, oldest first. */
static void *blocks[MOST_BLOCKS];

static bool take(size_t size)
{
    CUdeviceptr address = 0;
    steps.last_size = size;
    if (!steps.by_driver)
        address = job_address(memory_try(size));
    else if (!DRIVER_GRANTS(cuMemAlloc, &address, size))
        address = 0;
    if (!address)
        return false;
    EXPECT(steps.block_count < MOST_BLOCKS);
    blocks[steps.block_count++] = job_pointer(address);
    return true;
}

/* PyTorch and CuPy ask once more, after emptying their cache. */
static bool take_insisting(size_t size)
{
    for (int attempt = 0; attempt < 2; attempt++)
        if (take(size))
            return true;
    return false;
}

static void must(bool granted)
{
    if (granted)
        return;
    if (steps.by_driver)
        job_check_driver("cuMemAlloc", CUDA_ERROR_OUT_OF_MEMORY);
    job_check_runtime("cudaMalloc", cudaErrorMemoryAllocation);
}

static void allocate(const char *size)
{
    must(take(steps_size(size)));
}

static void insist(const char *size)
{
    must(take_insisting(steps_size(size)));
}

static void ask(const char *size)
{
    puts(take(steps_size(size)) ? "granted" : "refused");
}

static void back_off(const char *size)
{
    size_t asked = steps_size(size);
    while (!take(asked)) {
        asked = asked / 10 * 9;
        must(asked >= MIB);
    }
}

static void fill(const char *way)
{
    /* Small enough to use up what is left of the last block that the driver shares out. */
    const size_t crumb = 4 * KIB;
    size_t taken = 0;
    if (!*way)
        taken = memory_fill(take, crumb);
    else if (strcmp(way, "insisting") == 0)
        taken = memory_fill(take_insisting, crumb);
    else
        taken = memory_fill(memory_way_named(way), MEMORY_GRANULE);
    steps.last_size = taken;
}

static void free_last(const char *unused)
{
    (void)unused;
    EXPECT(steps.block_count > 0);
    void *block = blocks[--steps.block_count];
    if (steps.by_driver)
        DRIVER(cuMemFree, job_address(block));
    else
        RUNTIME(cudaFree, block);
}

static void free_all(const char *unused)
{
    while (steps.block_count > 0)
        free_last(unused);
}

static void churn(const char *size)
{
    memory_churn(steps_size(size));
}

const struct step steps_memory[] = {
    {"malloc=SIZE", allocate, STEP_ON_CARD, "one cudaMalloc, which must succeed"},
    {"insist=SIZE", insist, STEP_ON_CARD, "the same, with a second try as in PyTorch"},
    {"back-off=SIZE", back_off, STEP_ON_CARD, "a tenth less until granted, as in TensorFlow"},
    {"ask=SIZE", ask, STEP_ON_CARD, "one cudaMalloc; print \"granted\" or \"refused\""},
    {"fill[=WAY]", fill, STEP_ON_CARD,
     "take all that is granted; `last` is then the sum. Ways other than cudaMalloc:\n"
     "                     insisting, expandable, mapped, async, pitch, array, array3d, mipmap"},
    {"free", free_last, STEP_ON_CARD, "free the newest block from cudaMalloc"},
    {"free-all", free_all, STEP_ON_CARD, "free all of them"},
    {"churn=SIZE", churn, STEP_ON_CARD, "allocate and free a block, several times over"},
    {0},
};
