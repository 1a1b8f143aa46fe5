/* Jobs that give memory back, and count on the card having it again. */
#include "tests/jobs/common/card.h"
#include "tests/jobs/common/libraries.h"
#include "tests/jobs/common/memory.h"
#include "tests/jobs/common/scenario.h"

#define BLOCK (192 * MIB)

static void use_the_card(void)
{
    void *block = memory_get(card_shown().free / 2);
    memory_stamp(block, MIB, 5);
    memory_churn(4 * KIB);
    memory_churn(BLOCK / 4);
    EXPECT(memory_has_stamp(block, MIB, 5));
}

/* Each life must find the card as the first did, and leave it so. */
static void live_three_times(void (*live)(void))
{
    size_t at_first = card_0_free();
    for (int life = 0; life < 3; life++) {
        live();
        EXPECT(card_0_free() + CARD_NOISE >= at_first);
    }
}

static void live_until_reset(void)
{
    card_use(0);
    use_the_card();
    RUNTIME(cudaDeviceReset);
}

SCENARIO(reset_returns_everything, "cudaDeviceReset returns everything, and the job starts again")
{
    live_three_times(live_until_reset);
}

static void live_until_destroyed(void)
{
    CUcontext context = card_new_context(0);
    use_the_card();
    DRIVER(cuCtxDestroy, context);
}

SCENARIO(destroy_returns_everything, "destroying a context returns everything")
{
    live_three_times(live_until_destroyed);
}

static void live_until_released(void)
{
    CUcontext context = NULL;
    CUdeviceptr block = 0;
    DRIVER(cuDevicePrimaryCtxRetain, &context, card_numbered(0));
    DRIVER(cuDevicePrimaryCtxRetain, &context, card_numbered(0));
    DRIVER(cuCtxSetCurrent, context);
    DRIVER(cuMemAlloc, &block, BLOCK);

    /* This is not the last release, so the block lives on. */
    DRIVER(cuDevicePrimaryCtxRelease, card_numbered(0));
    DRIVER(cuMemsetD8, block, 1, KIB);
    for (int round = 0; round < 4; round++) {
        DRIVER(cuMemFree, block);
        DRIVER(cuMemAlloc, &block, BLOCK);
    }
    DRIVER(cuMemFree, block);
    DRIVER(cuDevicePrimaryCtxRelease, card_numbered(0));
}

SCENARIO(release_returns_everything, "the last release of a context returns everything")
{
    live_three_times(live_until_released);
}

static void expect_back_at_once(size_t size)
{
    void *block = memory_get(size);
    size_t before = card_0_free();
    RUNTIME(cudaFree, block);
    EXPECT(card_0_free() + CARD_NOISE >= before + size);
}

SCENARIO(freed_memory_is_back_at_once, "freed memory is on the card when the free returns")
{
    card_use(0);
    for (size_t blocks = 1; blocks <= 3; blocks++)
        expect_back_at_once(blocks * BLOCK);
}

SCENARIO(emptied_cache_is_back_at_once, "an emptied cache is on the card at once, every time")
{
    card_use(0);
    size_t too_much = 0; /* the whole card, of which the context has part */
    DRIVER(cuDeviceTotalMem, &too_much, card_current());
    too_much -= too_much % MEMORY_GRANULE;
    for (int attempt = 0; attempt < 2; attempt++)
        EXPECT(!memory_try(too_much));
    for (int round = 0; round < 8; round++)
        expect_back_at_once(BLOCK);
}

SCENARIO(idle_reused_memory_comes_back, "a size that is being reused is back soon after")
{
    /* This only ends a hang. The remark gives the real figure. */
    const double deadline = 30;
    card_use(0);
    memory_get(MIB);
    size_t before = card_0_free();
    memory_churn(BLOCK);
    double start = job_seconds();
    while (card_0_free() + CARD_NOISE < before) {
        EXPECT(job_seconds() - start < deadline);
        job_sleep_ms(20);
    }
    scenario_remark("after %.1f s", job_seconds() - start);
}
