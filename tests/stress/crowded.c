/*
 * Threads that together want more than the card has. Who is refused depends on timing, so nothing
 * is compared. What must hold: no block is spoilt, no capture either, and every handle is made
 * unless the threads insist on having the reserve.
 */
#include "tests/fixtures/sim/libs/api.h"
#include "tests/stress/worker.h"

/* Up to 320 MiB. */
static size_t random_size(struct worker *worker)
{
    return block_random_size(worker) * 16;
}

static bool can_map(const struct worker *worker)
{
    int supported;
    DRIVER(cuDeviceGetAttribute, &supported,
           CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, worker->device);
    return supported;
}

static void want(struct worker *worker, struct block *block)
{
    static const enum kind kinds[] = {PLAIN,   PLAIN,   PLAIN,  RUNTIME_PLAIN,  PITCHED,
                                      MANAGED, ORDERED, MAPPED, MAPPED_RELEASED};
    block_empty(worker, block);
    enum kind kind = kinds[worker_random(worker, COUNT(kinds) - (can_map(worker) ? 0 : 2))];
    size_t size = random_size(worker);
    /* Some ask twice, which makes the shim lend and stop caching. */
    if (!block_try(worker, block, kind, size) && program.insists)
        block_try(worker, block, kind, size);
}

static void want_what_is_shown(struct worker *worker, struct block *block)
{
    size_t free = 0;
    block_empty(worker, block);
    MUST(worker, cuMemGetInfo, &free, NULL);
    if (free >= MIB && block_try(worker, block, PLAIN, free))
        for (int i = 0; i < 2 && block->address; i++) {
            block_empty(worker, block);
            block_try(worker, block, PLAIN, free);
        }
}

static void make_handle(struct worker *worker)
{
    cudnnHandle_t cudnn;
    if (CALL(worker, cudnnCreate, &cudnn) == 0)
        MUST(worker, cudnnDestroy, cudnn);
    else if (!program.insists)
        job_stop(JOB_FAILED, "cudnnCreate failed");
}

static void capture(struct worker *worker)
{
    /* A reserve that is not of cuMemCreate chunks cannot be let go for a handle during a capture.
     */
    if (!can_map(worker) && !program.insists)
        return;
    CUgraph graph;
    CUdeviceptr address;
    CUstreamCaptureMode relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
    size_t size = random_size(worker);
    MUST(worker, cuStreamBeginCapture, worker->side, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    MUST(worker, cuThreadExchangeStreamCaptureMode, &relaxed);
    if (DRIVER_GRANTS(cuMemAlloc, &address, size))
        MUST(worker, cuMemFree, address);
    MUST(worker, cuThreadExchangeStreamCaptureMode, &relaxed);
    MUST(worker, cuStreamEndCapture, worker->side, &graph);
    MUST(worker, cuGraphDestroy, graph);
}

void crowded_run(struct worker *worker)
{
    while (worker->calls < worker->last_call) {
        struct block *block = &worker->slots[worker_random(worker, SLOTS)];
        uint64_t percent = worker_random(worker, 100);
        if (percent < 80)
            want(worker, block);
        else if (percent < 88)
            want_what_is_shown(worker, block);
        else if (percent < 94)
            make_handle(worker);
        else if (percent < 99)
            MUST(worker, cuStreamSynchronize, worker->stream);
        else
            capture(worker);
    }
    block_leave_to_reset(worker);
}
