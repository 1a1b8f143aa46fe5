/* The steps of the random program. They are dealt from a shuffled deck, so each kind comes up. */
#include "tests/fixtures/jobs/common/kernels.h"
#include "tests/fixtures/sim/libs/api.h"
#include "tests/stress/worker.h"

#include <stdatomic.h>

/* Held for writing by a step that other threads' calls would disturb even without the shim. */
static pthread_rwlock_t world = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void renew(struct worker *worker, struct block *block, enum kind kind)
{
    block_empty(worker, block);
    block_allocate(worker, block, kind, block_random_size(worker));
}

static void plain(struct worker *worker, struct block *block)
{
    renew(worker, block, worker_random(worker, 3) ? PLAIN : RUNTIME_PLAIN);
}

static void other_kind(struct worker *worker, struct block *block)
{
    enum kind kind = PITCHED + worker->turn++ % (PINNED - PITCHED + 1);
    /* The driver keeps a descriptor for mapped memory, which a daemon would close. */
    bool mapped = kind == MAPPED || kind == MAPPED_RELEASED;
    renew(worker, block, mapped && program.daemon ? PLAIN : kind);
}

/* Leaves a plain block in the slot, of a size that the pool has seen come and go. */
static void churn(struct worker *worker, struct block *block)
{
    renew(worker, block, PLAIN);
    for (int i = 0; i < 2; i++) {
        MUST(worker, cuMemFree, block->address);
        MUST(worker, cuMemAlloc, &block->address, block->size);
    }
    block_stamp(worker, block);
}

static void write_later(struct worker *worker, CUstream stream, CUfunction fill,
                        CUdeviceptr address)
{
    void *arguments[] = {&address, &(uint64_t){1}, &(uint32_t){UINT32_MAX}, &(uint32_t){1}};
    MUST(worker, cuLaunchKernel, fill, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

/* If the block goes to its next owner before the kernel has ended, the kernel spoils the stamp. */
static void free_under_a_kernel(struct worker *worker, struct block *block)
{
    churn(worker, block);
    write_later(worker, worker->side, worker->fill, block->address);
    block_free(worker, block);
    block_allocate(worker, block, PLAIN, block->size);
    MUST(worker, cuStreamSynchronize, worker->side);
    block_check(worker, block);
}

static void free_under_a_peers_kernel(struct worker *worker, struct block *block)
{
    if (worker->context != program.primaries[worker->device])
        return;
    churn(worker, block);
    CUmodule module;
    CUfunction fill;
    CUstream stream;
    MUST(worker, cuCtxPushCurrent, program.primaries[!worker->device]);
    int status = REPEATED(cuCtxEnablePeerAccess(worker->context, 0));
    EXPECT(status == CUDA_SUCCESS || status == CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    MUST(worker, cuModuleLoadData, &module, KERNELS_PTX);
    MUST(worker, cuModuleGetFunction, &fill, module, "fill");
    MUST(worker, cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    write_later(worker, stream, fill, block->address);
    MUST(worker, cuCtxPopCurrent, &(CUcontext){NULL});
    MUST(worker, cuMemFree, block->address);
    block->address = 0;
    block_allocate(worker, block, PLAIN, block->size);
    MUST(worker, cuStreamSynchronize, stream);
    block_check(worker, block);
    MUST(worker, cuStreamDestroy, stream);
    MUST(worker, cuModuleUnload, module);
}

/* Swaps a block with whichever thread came last, so blocks are freed by other threads. */
static void hand_on(struct worker *worker, struct block *block)
{
    (void)block;
    CUdeviceptr given;
    size_t size = block_random_size(worker);
    MUST(worker, cuMemAlloc, &given, size);
    CUdeviceptr taken = atomic_exchange(&program.passing, given);
    MUST(worker, cuMemFree, taken);
}

static void query(struct worker *worker, struct block *block)
{
    size_t free = 0, total = 0, size = 0;
    MUST(worker, cuMemGetInfo, &free, &total);
    EXPECT(free <= total);
    if (!block->address)
        return;
    CUdeviceptr inside = block->address + block->size / 2, base = 0;
    MUST(worker, cuMemGetAddressRange, &base, &size, inside);
    EXPECT(base == block->address && size >= block->size);
    base = 0;
    MUST(worker, cuPointerGetAttribute, &base, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, inside);
    EXPECT(base == block->address);
    int value = 0;
    MUST(worker, cuPointerGetAttribute, &value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, inside);
    worker_note(worker, "type", (uint64_t)value);
}

/* What one owner did to a block must not show to the next. */
static void export(struct worker *worker, struct block *block)
{
    if (!program.exports)
        return;
    churn(worker, block);
    unsigned flag = 0;
    MUST(worker, cuPointerGetAttribute, &flag, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block->address);
    worker_note(worker, "sync", flag);
    flag = 1;
    MUST(worker, cuPointerSetAttribute, &flag, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block->address);
    block_empty(worker, block);
    block_allocate(worker, block, PLAIN, block->size);
    MUST(worker, cuIpcGetMemHandle, &(CUipcMemHandle){{0}}, block->address + 4);
}

static void mistakes(struct worker *worker, struct block *block)
{
    CUdeviceptr address = 0;
    size_t pitch, overflowing = SIZE_MAX - worker_random(worker, 4 * MIB);
    CALL(worker, cuMemAlloc, &address, 0);
    CALL(worker, cuMemAlloc, NULL, 512);
    CALL(worker, cuMemAlloc, &address, overflowing);
    CALL(worker, cuMemAlloc, &address, 1024 * GIB);
    CALL(worker, cuMemAllocPitch, &address, &pitch, SIZE_MAX / 3, 4, 4);
    CALL(worker, cuMemFree, 0);
    CALL(worker, cuMemFree, job_address(&address));
    CALL(worker, cuMemFreeAsync, job_address(&address), worker->stream);
    CALL(worker, cuMemRelease, 1);
    CALL(worker, cuMemGetInfo, NULL, NULL);
    if (block->address) {
        CALL(worker, cuMemFree, block->address + block->size - 4);
        CALL(worker, cuMemFreeAsync, block->address + block->size - 4, worker->stream);
    }
    MUST(worker, cuCtxPopCurrent, &(CUcontext){NULL});
    CALL(worker, cuMemAlloc, &address, 512);
    CALL(worker, cuMemGetInfo, &pitch, NULL);
    if (block->address)
        CALL(worker, cuMemFree, block->address);
    MUST(worker, cuCtxPushCurrent, worker->context);
}

static void double_free(struct worker *worker, struct block *block)
{
    churn(worker, block);
    MUST(worker, cuMemFree, block->address);
    CALL(worker, cuMemFree, block->address);
    CALL(worker, cuMemFreeAsync, block->address, worker->stream);
    block->address = 0;
}

static void array(struct worker *worker, struct block *block)
{
    (void)block;
    CUDA_ARRAY_DESCRIPTOR shape = {1 + worker_random(worker, 2000), worker_random(worker, 2000),
                                   CU_AD_FORMAT_FLOAT, 1};
    CUarray made;
    MUST(worker, cuArrayCreate, &made, &shape);
    MUST(worker, cuArrayDestroy, made);
}

static void handle(struct worker *worker, struct block *block)
{
    (void)block;
    /* A library that met a fault while it bound the driver stays broken, and a repeat would differ.
     */
    if (program.pressure)
        return;
    cudnnHandle_t cudnn;
    MUST(worker, cudnnCreate, &cudnn);
    MUST(worker, cudnnDestroy, cudnn);
}

/* Memory comes and goes during the capture, in relaxed mode, as PyTorch's does. */
static void capture(struct worker *worker, struct block *block, CUstreamCaptureMode mode)
{
    churn(worker, block);
    CUgraph graph;
    CUgraphExec instance;
    MUST(worker, cuStreamBeginCapture, worker->side, mode);
    MUST(worker, cuLaunchKernel, worker->increment, 1, 1, 1, 1, 1, 1, 0, worker->side,
         (void *[]){&block->address}, NULL);
    CUstreamCaptureMode relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
    MUST(worker, cuThreadExchangeStreamCaptureMode, &relaxed);
    for (int i = 0; i < 3; i++) {
        CUdeviceptr inside;
        MUST(worker, cuMemAlloc, &inside, block->size);
        MUST(worker, cuMemFree, inside);
    }
    MUST(worker, cuThreadExchangeStreamCaptureMode, &relaxed);
    MUST(worker, cuStreamEndCapture, worker->side, &graph);
    MUST(worker, cuGraphInstantiate, &instance, graph, 0);
    MUST(worker, cuGraphLaunch, instance, worker->stream);
    uint32_t word = 0;
    MUST(worker, cuMemcpyDtoHAsync, &word, block->address, sizeof word, worker->stream);
    EXPECT(worker_note(worker, "word", word) == block->stamp + 1);
    MUST(worker, cuGraphExecDestroy, instance);
    MUST(worker, cuGraphDestroy, graph);
    block_stamp(worker, block);
}

static void capture_beside_others(struct worker *worker, struct block *block)
{
    bool relaxed = worker_random(worker, 2);
    capture(worker, block,
            relaxed ? CU_STREAM_CAPTURE_MODE_RELAXED : CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

static void capture_globally(struct worker *worker, struct block *block)
{
    capture(worker, block, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

static void press(struct worker *worker, struct block *block)
{
    (void)block;
    if (program.pressure)
        pressure_apply(worker);
}

static void act_as_daemon(struct worker *worker, struct block *block)
{
    (void)block;
    daemon_step(worker);
}

enum step_rules { ALONE = 1, LAST_ROUND = 2, DAEMON = 4 };

static const struct step {
    void (*take)(struct worker *worker, struct block *block);
    unsigned cards; /* in a deck; a tenth as many where faults are injected, but at least one */
    enum step_rules rules;
} steps[] = {
    {plain, 80, 0},
    {block_empty, 20, 0},
    {churn, 10, 0},
    {query, 20, 0},
    {hand_on, 10, 0},
    {other_kind, 60, 0},
    {free_under_a_kernel, 3, 0},
    {export, 2, 0},
    {mistakes, 2, 0},
    {array, 2, 0},
    {handle, 1, 0},
    {capture_beside_others, 1, 0},
    {capture_globally, 1, ALONE},
    {double_free, 1, ALONE},
    {press, 1, ALONE},
    {act_as_daemon, 30, ALONE | DAEMON},
    /* Peer access turns the cache off for good. */
    {free_under_a_peers_kernel, 1, LAST_ROUND},
};

enum { MAX_DECK = 256 };

static size_t shuffle(struct worker *worker, const struct step *deck[MAX_DECK], bool last_round)
{
    size_t count = 0;
    for (const struct step *step = steps; step < steps + COUNT(steps); step++) {
        if (step->rules & DAEMON && !program.daemon)
            continue;
        unsigned cards = program.pressure ? (step->cards + 9) / 10 : step->cards;
        for (unsigned i = 0; i < cards && (last_round || !(step->rules & LAST_ROUND)); i++) {
            EXPECT(count < MAX_DECK);
            size_t at = worker_random(worker, ++count);
            deck[count - 1] = step;
            const struct step *moved = deck[at];
            deck[at] = step;
            deck[count - 1] = moved;
        }
    }
    return count;
}

void steps_run(struct worker *worker, bool last_round)
{
    do {
        const struct step *deck[MAX_DECK];
        for (size_t left = shuffle(worker, deck, last_round); left--;) {
            if (deck[left]->rules & ALONE)
                pthread_rwlock_wrlock(&world);
            else
                pthread_rwlock_rdlock(&world);
            deck[left]->take(worker, &worker->slots[worker_random(worker, SLOTS)]);
            pthread_rwlock_unlock(&world);
        }
    } while (worker->calls < worker->last_call);

    /* The other threads may still be capturing. */
    pthread_rwlock_rdlock(&world);
    block_leave_to_reset(worker);
    pthread_rwlock_unlock(&world);
}
