/* Jobs that free and allocate while the card is still at work, or while work is being captured. */
#include "tests/jobs/common/card.h"
#include "tests/jobs/common/libraries.h"
#include "tests/jobs/common/memory.h"
#include "tests/jobs/common/scenario.h"
#include "tests/jobs/common/work.h"

enum {
    /* A kernel that runs this long is still pending when the next call is made. */
    PENDING_MS = 40,
    /* Longer than freed memory may wait, so whatever is going to happen to it has happened. */
    IDLE_MS = 2300,
};

static const size_t SIZES[] = {256, 64 * KIB, 2 * MIB, 48 * MIB};

SCENARIO(free_waits_for_pending_work, "a free waits for pending work")
{
    card_use(0);
    struct work work = work_prepare();
    CUstream stream = work_stream();
    for (size_t i = 0; i < COUNT(SIZES); i++) {
        memory_churn(SIZES[i]);
        void *block = memory_get(SIZES[i]);
        work_write_late(&work, stream, block, 1, PENDING_MS);
        RUNTIME(cudaFree, block);
        DRIVER(cuStreamQuery, stream);
    }
}

SCENARIO(free_waits_for_a_peer, "a free waits for another card's work on the block")
{
    int reachable = 0;
    DRIVER(cuDeviceCanAccessPeer, &reachable, card_numbered(1), card_numbered(0));
    if (!reachable)
        job_stop(JOB_SKIPPED, "the cards cannot reach each other");

    CUcontext owner = NULL;
    card_use(0);
    DRIVER(cuCtxGetCurrent, &owner);
    for (size_t i = 0; i < COUNT(SIZES); i++)
        memory_churn(SIZES[i]);

    card_use(1);
    DRIVER(cuCtxEnablePeerAccess, owner, 0);
    struct work work = work_prepare();
    CUstream stream = work_stream();
    for (size_t i = 0; i < COUNT(SIZES); i++) {
        card_use(0);
        memory_churn(SIZES[i]);
        void *block = memory_get(SIZES[i]);
        card_use(1);
        work_write_late(&work, stream, block, 1, PENDING_MS);
        card_use(0);
        RUNTIME(cudaFree, block);
        card_use(1);
        DRIVER(cuStreamQuery, stream);
    }
}

SCENARIO(async_free_keeps_stream_order, "cuMemFreeAsync of a reused block keeps stream order")
{
    card_use(0);
    struct work work = work_prepare();
    CUstream stream = work_stream();
    for (size_t i = 0; i < COUNT(SIZES); i++) {
        memory_churn(SIZES[i]);
        void *old = memory_get(SIZES[i]);
        work_write_late(&work, stream, old, 0, PENDING_MS);
        DRIVER(cuMemFreeAsync, job_address(old), stream);

        void *fresh = memory_get(SIZES[i]);
        memory_stamp(fresh, SIZES[i], 9);
        EXPECT(memory_has_stamp(fresh, SIZES[i], 9));
        RUNTIME(cudaFree, fresh);
        memory_churn(SIZES[i]);
    }
}

/* A free waits for the card, and so for a collective, which may be waiting for this very rank. The
 * simulator reports such a free; on a card it would hold up the allocation below. */
SCENARIO(idle_collective_is_undisturbed, "nothing is freed behind a collective in flight")
{
    const size_t size = 4 * MIB;
    card_use(0);
    struct work work = work_prepare();
    CUstream stream = work_stream();
    void *gradients = memory_get(size);
    memory_stamp(gradients, size, 3);

    memory_churn(6 * MIB);
    ncclComm_t communicator = libraries_nccl();
    libraries_all_reduce(communicator, gradients, gradients, size, stream);
    DRIVER(cuStreamSynchronize, stream);
    memory_churn(8 * MIB);

    struct gate other_ranks = work_close_gate(&work, stream);
    libraries_all_reduce(communicator, gradients, gradients, size, stream);
    job_sleep_ms(IDLE_MS);
    memory_get(10 * MIB);
    card_shown();
    EXPECT(work_open_gate(other_ranks));
    DRIVER(cuStreamSynchronize, stream);
    EXPECT(memory_has_stamp(gradients, size, 3));
}

SCENARIO(idle_launch_passes_a_waiting_kernel, "a kernel that waits for the job holds up no launch")
{
    card_use(0);
    struct work work = work_prepare();
    CUstream waiting = work_stream();
    CUstream running = work_stream();
    uint32_t *counter = work_pinned(sizeof *counter);
    memory_churn(6 * MIB);

    struct gate gate = work_close_gate(&work, waiting);
    job_sleep_ms(IDLE_MS);
    work_increment(&work, running, counter);
    EXPECT(work_open_gate(gate));
    EXPECT(work_read(counter) == 1);
}

/* `relax` says whether the capture's mode forbids this thread to allocate unless it opts out. */
static void use_memory_beside_a_capture(bool relax)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    card_shown();
    if (relax)
        DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    for (size_t i = 0; i < COUNT(SIZES); i++)
        memory_churn(SIZES[i]);
    RUNTIME(cudaFree, memory_get(card_shown().free / 64 * 63));
    if (relax)
        DRIVER(cuThreadExchangeStreamCaptureMode, &mode);
    card_shown();
}

static void *bystander(void *mode)
{
    RUNTIME(cudaSetDevice, 0);
    use_memory_beside_a_capture(*(CUstreamCaptureMode *)mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
    return NULL;
}

static void survive_capture(CUstreamCaptureMode mode)
{
    card_use(0);
    struct work work = work_prepare();
    CUstream stream = work_stream();
    uint32_t *counter = work_pinned(sizeof *counter);
    for (size_t i = 0; i < COUNT(SIZES); i++)
        memory_churn(SIZES[i]);

    DRIVER(cuStreamBeginCapture, stream, mode);
    work_increment(&work, stream, counter);
    use_memory_beside_a_capture(mode != CU_STREAM_CAPTURE_MODE_RELAXED);
    job_join(job_thread(bystander, &mode));
    CUdeviceptr temporary = 0;
    DRIVER(cuMemAllocAsync, &temporary, MIB, stream);
    DRIVER(cuMemFreeAsync, temporary, stream);
    job_sleep_ms(IDLE_MS);
    work_increment(&work, stream, counter);
    CUgraph graph = NULL;
    DRIVER(cuStreamEndCapture, stream, &graph);
    EXPECT(*counter == 0);

    CUgraphExec executable = NULL;
    DRIVER(cuGraphInstantiateWithFlags, &executable, graph, 0);
    DRIVER(cuGraphLaunch, executable, stream);
    DRIVER(cuStreamSynchronize, stream);
    EXPECT(*counter == 2);
    memory_churn(SIZES[0]);
}

SCENARIO(idle_global_capture_survives, "a global capture survives frees, threads and idle time")
{
    survive_capture(CU_STREAM_CAPTURE_MODE_GLOBAL);
}

SCENARIO(idle_thread_local_capture_survives, "a thread-local capture survives the same")
{
    survive_capture(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

SCENARIO(idle_relaxed_capture_survives, "a relaxed capture survives the same")
{
    survive_capture(CU_STREAM_CAPTURE_MODE_RELAXED);
}

/* NCCL makes a pool of its own, so this is the lot of most jobs that have several cards. */
SCENARIO(capture_survives_beside_a_driver_pool, "a capture survives beside a stream-ordered pool")
{
    card_use(0);
    CUstream stream = work_stream();
    CUdeviceptr block = 0;
    CUgraph graph = NULL;
    DRIVER(cuMemAllocAsync, &block, MIB, stream);
    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    card_shown();
    DRIVER(cuStreamEndCapture, stream, &graph);
}
