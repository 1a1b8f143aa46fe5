/* Jobs that size themselves by what the card shows, or that need nearly all of it. */
#include "tests/jobs/common/card.h"
#include "tests/jobs/common/libraries.h"
#include "tests/jobs/common/memory.h"
#include "tests/jobs/common/process.h"
#include "tests/jobs/common/scenario.h"
#include "tests/jobs/common/work.h"

static size_t whole_granules(size_t size)
{
    return size / MEMORY_GRANULE * MEMORY_GRANULE;
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void take_all_that_is_shown(void)
{
    RUNTIME(cudaFree, memory_get(whole_granules(card_shown().free)));
}

SCENARIO(shown_free_is_granted, "what is shown as free is granted in one request")
{
    card_use(0);
    take_all_that_is_shown();
    memory_get(card_shown().free / 3);
    take_all_that_is_shown();
    libraries_cublas();
    take_all_that_is_shown();
    memory_churn(48 * MIB);
    take_all_that_is_shown();
    memory_get(4 * KIB);
    take_all_that_is_shown();
}

SCENARIO(free_follows_the_job, "free starts near total, falls, and does not rise at a handle")
{
    card_use(0);
    struct card_memory actual = card_actual(card_current());
    if (actual.free < actual.total / 10 * 9)
        job_stop(JOB_SKIPPED, "over a tenth of the card is in use");

    struct card_memory idle = card_shown();
    EXPECT(idle.free <= idle.total);
    EXPECT(idle.free >= idle.total / 10 * 9);

    size_t size = whole_granules(idle.free / 4);
    memory_get(size);
    struct card_memory busy = card_shown();
    EXPECT(busy.free <= idle.free - size);

    libraries_cublas();
    struct card_memory later = card_shown();
    EXPECT(later.free <= busy.free);
    EXPECT(busy.total == idle.total && later.total == idle.total);
}

static void take_a_share(void)
{
    card_use(0);
    memory_get(card_shown().total / 100 * 45);
}

ROLE(sharing_job)
{
    take_a_share();
    process_pause();
}

SCENARIO(two_jobs_share_a_card, "two jobs that each take 0.45 of total share a card")
{
    if (card_actual(card_numbered(0)).total < 16 * GIB)
        job_stop(JOB_SKIPPED, "needs a card of 16 GiB");
    struct process other = process_start(PROCESS_WORKER, (const char *[]){"sharing_job", NULL});
    process_await(&other);
    take_a_share();
    process_finish(&other);
}

SCENARIO(peak_is_regained, "a job gets back to its own peak after making handles")
{
    const size_t room_for_handles = 768 * MIB;
    card_use(0);
    size_t actual = card_actual(card_current()).free;
    EXPECT(actual > room_for_handles);
    size_t peak = whole_granules(smaller(card_shown().free, actual - room_for_handles));
    RUNTIME(cudaFree, memory_get(peak));

    libraries_cublas();
    libraries_handle("cusparse");
    libraries_handle("cusolver");
    EXPECT(card_shown().free >= peak);
    memory_get(peak);
}

/* A job with a handle that needs all of the card but `margin`, which is 3/80 of it, within 77 to
 * 307 MiB. Call before anything else. */
static size_t nearly_all_of_the_card(size_t *margin)
{
    card_use(0);
    struct card_memory actual = card_actual(card_current());
    size_t before_handle = card_shown().free;
    libraries_cublas();
    size_t handle = before_handle - card_shown().free;
    *margin = smaller(actual.total < 2 * GIB ? 2 * GIB : actual.total, 8 * GIB) / 80 * 3;
    return whole_granules(actual.free - handle - *margin);
}

SCENARIO(second_try_is_granted, "a job that needs nearly the whole card gets it on a second try")
{
    size_t margin = 0;
    size_t need = nearly_all_of_the_card(&margin);
    if (memory_try(need))
        return;
    scenario_remark("refused at first");
    memory_get(need);
}

/* As PyTorch grows an expandable segment: all of the pieces, or none. */
static bool grow_in_pieces(size_t size)
{
    enum { MOST_PIECES = 64 };
    const size_t piece = 20 * MIB;
    CUmemAllocationProp properties = memory_on_card();
    CUmemGenericAllocationHandle pieces[MOST_PIECES];
    EXPECT(size / piece <= MOST_PIECES);

    for (size_t made = 0; made < size / piece; made++) {
        if (DRIVER_GRANTS(cuMemCreate, &pieces[made], piece, &properties, 0))
            continue;
        while (made > 0)
            DRIVER(cuMemRelease, pieces[--made]);
        return false;
    }
    return true;
}

SCENARIO(second_try_in_pieces_is_granted, "it gets it on a second try in pieces of 20 MiB")
{
    size_t margin = 0;
    size_t need = nearly_all_of_the_card(&margin);
    size_t in_pieces = whole_granules(3 * margin);
    memory_get(need - in_pieces);
    if (grow_in_pieces(in_pieces))
        return;
    scenario_remark("refused at first");
    EXPECT(grow_in_pieces(in_pieces));
}

SCENARIO(first_try_during_capture_is_granted, "it gets it on the first try during a capture")
{
    size_t margin = 0;
    size_t need = nearly_all_of_the_card(&margin);
    CUstream stream = work_stream();
    CUgraph graph = NULL;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    memory_get(need);
    DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    DRIVER(cuStreamEndCapture, stream, &graph);
}

static void need_eviction(void)
{
    card_use(0);
    if (!card_attribute(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS))
        job_stop(JOB_SKIPPED, "this card does not evict managed memory");
}

static void *managed_on_card(size_t size)
{
    CUdeviceptr managed = 0;
    DRIVER(cuMemAllocManaged, &managed, size, CU_MEM_ATTACH_GLOBAL);
#if CUDA_VERSION >= 13000
    CUmemLocation card = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = card_current()};
    DRIVER(cuMemPrefetchAsync, managed, size, card, 0, NULL);
#else
    DRIVER(cuMemPrefetchAsync, managed, size, card_current(), NULL);
#endif
    DRIVER(cuCtxSynchronize);
    return job_pointer(managed);
}

SCENARIO(managed_memory_gives_way, "a request that evicts managed memory is granted")
{
    need_eviction();

    /* The two together are 2 GiB too many, at most, so that little has to move to the host. */
    size_t free = card_shown().free;
    size_t managed_size = whole_granules(smaller(free / 2, 2 * GIB));
    void *managed = managed_on_card(managed_size);
    memory_stamp(managed, managed_size, 7);

    size_t size = whole_granules(free - managed_size / 8);
    EXPECT(card_shown().free < size);
    memory_get(size);
    EXPECT(memory_has_stamp(managed, managed_size, 7));
}

ROLE(managing_job)
{
    card_use(0);
    managed_on_card(whole_granules(card_shown().free - 200 * MIB));
    process_pause();
}

SCENARIO(managed_neighbour_gives_way, "a request that evicts a neighbour's managed memory is too")
{
    need_eviction();
    struct process other = process_start(PROCESS_STRANGER, (const char *[]){"managing_job", NULL});
    process_await(&other);
    memory_get(150 * MIB);
    for (int i = 0; i < 16; i++)
        memory_get(20 * MIB);
    memory_get(512 * MIB);
    process_finish(&other);
}

SCENARIO(idle_driver_pool_gives_way, "a request that trims the driver's own pool is granted")
{
    card_use(0);
    CUmemoryPool pool = NULL;
    cuuint64_t keep_everything = UINT64_MAX;
    DRIVER(cuDeviceGetDefaultMemPool, &pool, card_current());
    DRIVER(cuMemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_everything);

    size_t size = whole_granules(card_shown().free / 10 * 7);
    void *block = NULL;
    RUNTIME(cudaMallocAsync, &block, size, NULL);
    RUNTIME(cudaFreeAsync, block, NULL);
    RUNTIME(cudaDeviceSynchronize);
    EXPECT(card_shown().free < size);
    memory_get(size);
}

ROLE(crowding_job)
{
    card_use(0);
    memory_get(whole_granules(card_shown().free - 200 * MIB));
    process_pause();
}

SCENARIO(small_job_runs_on_a_crowded_card, "a small job runs on a card that is nearly full")
{
    card_use(0);
    struct process other = process_start(PROCESS_STRANGER, (const char *[]){"crowding_job", NULL});
    process_await(&other);

    struct work work = work_prepare();
    void *block = memory_get(64 * MIB);
    RUNTIME(cudaMemset, block, 0, sizeof(uint32_t));
    work_increment(&work, NULL, block);
    EXPECT(work_read(block) == 1);
    process_finish(&other);
}
