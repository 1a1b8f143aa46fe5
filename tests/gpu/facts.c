/* What the design assumes of a real driver. tests/gpu/rows says which run under the shim. */
#include "tests/fixtures/jobs/common/card.h"
#include "tests/fixtures/jobs/common/libraries.h"
#include "tests/fixtures/jobs/common/memory.h"
#include "tests/fixtures/jobs/common/scenario.h"
#include "tests/fixtures/jobs/common/work.h"

#include <dlfcn.h>
#include <string.h>

#define BLOCK (256 * MIB)

SCENARIO(runtime_reaches_the_hooks, "the runtime's query, allocation and reset reach the hooks")
{
    size_t at_first = card_0_free();
    card_use(0);

    bool query_is_hooked = card_shown().free + BLOCK / 2 < card_0_free();
    EXPECT(query_is_hooked);

    /* Nothing is held yet, so only the shim can refuse this. */
    bool allocation_is_hooked = !memory_try(card_shown().free + BLOCK / 4);
    EXPECT(allocation_is_hooked);

    size_t before = card_0_free();
    memory_get(MIB);
    bool reserve_is_held = card_0_free() + BLOCK / 2 < before;
    EXPECT(reserve_is_held);

    /* The reserve is cuMemCreate memory, which a reset leaves alone unless the shim hears of it. */
    RUNTIME(cudaDeviceReset);
    bool reset_is_hooked = card_0_free() + CARD_NOISE >= at_first;
    EXPECT(reset_is_hooked);
}

SCENARIO(unmapped_memory_is_held, "an unmapped cuMemCreate takes memory; release does not wait")
{
    card_use(0);
    struct work work = work_prepare();
    CUstream stream = work_stream();
    CUmemAllocationProp properties = memory_on_card();
    CUmemGenericAllocationHandle handle = 0;

    size_t before = card_shown().free;
    DRIVER(cuMemCreate, &handle, BLOCK, &properties, 0);
    size_t holding = card_shown().free;
    EXPECT(holding + BLOCK <= before + CARD_NOISE);

    struct gate gate = work_close_gate(&work, stream);
    DRIVER(cuMemRelease, handle);
    size_t released = card_shown().free;
    bool release_did_not_wait = work_open_gate(gate);
    DRIVER(cuStreamSynchronize, stream);
    EXPECT(release_did_not_wait);
    EXPECT(released + CARD_NOISE >= holding + BLOCK);
}

static const char *const ASKED[] = {
    "cuMemAlloc",
    "cuMemFree",
    "cuMemGetInfo",
    "cuMemCreate",
    "cuMemAllocAsync",
    "cuLaunchKernel",
    "cuStreamBeginCapture",
    "cuModuleLoadData",
    "cuGetProcAddress",
    "cuCtxDestroy",
    "cuDevicePrimaryCtxReset",
};

struct answers {
    void *of[COUNT(ASKED)][2][2]; /* by name, version, and kind of default stream */
};

static void *ask_for_everything(void *argument)
{
    struct answers *answers = argument;
    int versions[2] = {11030};
    DRIVER(cuDriverGetVersion, &versions[1]);
    for (size_t name = 0; name < COUNT(ASKED); name++)
        for (int version = 0; version < 2; version++)
            for (int per_thread = 0; per_thread < 2; per_thread++)
                answers->of[name][version][per_thread] =
                    job_proc_address(ASKED[name], versions[version], per_thread);
    return NULL;
}

SCENARIO(proc_address_is_steady, "cuGetProcAddress gives the same pointer for the same question")
{
    struct answers before_init = {0};
    struct answers later = {0};
    ask_for_everything(&before_init);
    card_use(0);
    job_join(job_thread(ask_for_everything, &later));
    EXPECT(memcmp(&before_init, &later, sizeof later) == 0);
    bool exported = later.of[0][1][0] == dlsym(RTLD_DEFAULT, "cuMemAlloc_v2");
    scenario_remark("cuMemAlloc is %s exported function", exported ? "the" : "not the");
}

SCENARIO(real_free_waits, "a real free waits for the device at every size")
{
    enum { PENDING_MS = 50 };
    card_use(0);
    struct work work = work_prepare();
    CUstream stream = work_stream();
    for (size_t size = 4; size <= BLOCK; size *= 4) {
        /* The second keeps alive whatever larger block the driver has cut both from. */
        void *block = memory_get(size);
        void *beside = memory_get(size);
        work_write_late(&work, stream, beside, 1, PENDING_MS);
        RUNTIME(cudaFree, block);
        if (cuStreamQuery(stream) != CUDA_SUCCESS)
            job_stop(JOB_FAILED, "a free of %zu bytes did not wait", size);
        RUNTIME(cudaFree, beside);
    }
}

/* A block that has certainly been through the pool: getting it took nothing from the card. */
static void *pooled_block(void)
{
    enum { ATTEMPTS = 5 }; /* the pool lets an idle block go after a while */
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        memory_churn(BLOCK);
        size_t before = card_0_free();
        void *block = memory_get(BLOCK);
        if (card_0_free() + BLOCK / 2 > before)
            return block;
        RUNTIME(cudaFree, block);
    }
    job_stop(JOB_FAILED, "no block came from the pool");
}

SCENARIO(nccl_on_pooled_blocks, "NCCL works on pooled blocks")
{
    card_use(0);
    void *from = pooled_block();
    void *to = pooled_block();
    memory_stamp(from, MIB, 21);
    memory_stamp(to, MIB, 0);
    libraries_all_reduce(libraries_nccl(), from, to, MIB, NULL);
    DRIVER(cuCtxSynchronize);
    EXPECT(memory_has_stamp(to, MIB, 21));
}

SCENARIO(graph_on_pooled_blocks, "a captured graph works on pooled blocks")
{
    card_use(0);
    struct work work = work_prepare();
    CUstream stream = work_stream();
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    void *counter = pooled_block();
    RUNTIME(cudaMemset, counter, 0, sizeof(uint32_t));
    memory_churn(BLOCK);

    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    work_increment(&work, stream, counter);
    DRIVER(cuStreamEndCapture, stream, &graph);
    DRIVER(cuGraphInstantiateWithFlags, &executable, graph, 0);
    for (uint32_t runs = 1; runs <= 3; runs++) {
        DRIVER(cuGraphLaunch, executable, stream);
        memory_churn(BLOCK);
        EXPECT(work_read(counter) == runs);
    }
}

/* What the shim asks of the driver while a capture goes on, without relaxing the thread's mode. */
static void *query_in_context(void *context)
{
    size_t free = 0, total = 0;
    CUcontext popped = NULL;
    DRIVER(cuCtxPushCurrent, context);
    DRIVER(cuMemGetInfo, &free, &total);
#if CUDA_VERSION >= 12000
    unsigned long long id = 0;
    DRIVER(cuCtxGetId, NULL, &id);
#else
    scenario_remark("this toolkit has no cuCtxGetId");
#endif
    DRIVER(cuCtxPopCurrent, &popped);
    return NULL;
}

SCENARIO(queries_spare_a_capture, "queries and pushing a context are legal in a global capture")
{
    card_use(0);
    struct work work = work_prepare();
    CUstream stream = work_stream();
    uint32_t *counter = work_pinned(sizeof *counter);
    CUcontext context = NULL;
    CUgraph graph = NULL;
    CUgraphExec executable = NULL;
    DRIVER(cuCtxGetCurrent, &context);

    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    work_increment(&work, stream, counter);
    query_in_context(context);
    job_join(job_thread(query_in_context, context));
    work_increment(&work, stream, counter);
    DRIVER(cuStreamEndCapture, stream, &graph);

    DRIVER(cuGraphInstantiateWithFlags, &executable, graph, 0);
    DRIVER(cuGraphLaunch, executable, stream);
    DRIVER(cuStreamSynchronize, stream);
    EXPECT(*counter == 2);
}
