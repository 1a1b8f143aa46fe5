/* Jobs that would notice if a block were reused, or shared an allocation with others. */
#include "tests/jobs/common/scenario.h"

#include "tests/jobs/common/card.h"
#include "tests/jobs/common/memory.h"
#include "tests/jobs/common/work.h"

#include <stdio.h>
#include <stdlib.h>

/* None is a size that the driver would leave as it is, and each could be served by the one before.
 */
static const size_t SIZES[] = {9 * MIB + 1, 5 * MIB + 3, MIB + 1, 70001, 40000, 1000, 1};

static CUdeviceptr reused_block(size_t size)
{
    memory_churn(size);
    return job_address(memory_get(size));
}

static void expect_range(CUdeviceptr pointer, CUdeviceptr block, size_t size)
{
    CUdeviceptr start[3] = {0};
    size_t length[3] = {0};
    CUpointer_attribute both[] = {CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                                  CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    DRIVER(cuMemGetAddressRange, &start[0], NULL, pointer);
    DRIVER(cuMemGetAddressRange, NULL, &length[0], pointer);
    DRIVER(cuPointerGetAttribute, &start[1], both[0], pointer);
    DRIVER(cuPointerGetAttribute, &length[1], both[1], pointer);
    DRIVER(cuPointerGetAttributes, COUNT(both), both, (void *[]){&start[2], &length[2]}, pointer);
    for (size_t i = 0; i < COUNT(start); i++)
        EXPECT(start[i] == block && length[i] == size);
}

SCENARIO(ranges, "range queries give the block that was asked for, from any pointer into it")
{
    card_use(0);
    for (size_t i = 0; i < COUNT(SIZES); i++) {
        size_t size = SIZES[i];
        memory_get(size);
        CUdeviceptr block = reused_block(size);
        expect_range(block, block, size);
        expect_range(block + size / 2, block, size);
        expect_range(block + size - 1, block, size);
        DRIVER(cuMemFree, block);
    }
}

SCENARIO(freed_ranges, "a freed block is unknown to range queries; prints their answers")
{
    card_use(0);
    for (size_t i = 0; i < COUNT(SIZES); i++) {
        CUdeviceptr block = reused_block(SIZES[i]);
        CUdeviceptr start = 0;
        DRIVER(cuMemFree, block);
        printf("%d %d\n", cuMemGetAddressRange(&start, NULL, block),
               cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, block));
    }
}

struct owner {
    CUcontext context;
    unsigned char first_stamp;
};

enum { OWNERS = 4, BLOCKS_EACH = 16, TURNS = 500 };

static void *stamp_blocks(void *argument)
{
    const struct owner *owner = argument;
    unsigned seed = owner->first_stamp;
    void *blocks[BLOCKS_EACH] = {0};
    size_t sizes[BLOCKS_EACH] = {0};
    DRIVER(cuCtxSetCurrent, owner->context);
    for (int turn = 0; turn < TURNS; turn++) {
        size_t i = (size_t)rand_r(&seed) % BLOCKS_EACH;
        unsigned char stamp = (unsigned char)(owner->first_stamp + i);
        EXPECT(!blocks[i] || memory_has_stamp(blocks[i], sizes[i], stamp));
        RUNTIME(cudaFree, blocks[i]);
        sizes[i] = SIZES[(size_t)rand_r(&seed) % COUNT(SIZES)];
        blocks[i] = memory_get(sizes[i]);
        EXPECT(job_address(blocks[i]) % 512 == 0);
        memory_stamp(blocks[i], sizes[i], stamp);
    }
    return NULL;
}

SCENARIO(contents, "blocks keep their contents while other threads allocate and free")
{
    struct owner owners[OWNERS];
    pthread_t threads[OWNERS];
    card_use(0);
    for (size_t i = 0; i < OWNERS; i++) {
        owners[i].first_stamp = (unsigned char)(1 + i * BLOCKS_EACH);
        DRIVER(cuCtxGetCurrent, &owners[i].context);
        threads[i] = job_thread(stamp_blocks, &owners[i]);
    }
    for (size_t i = 0; i < OWNERS; i++)
        job_join(threads[i]);
}

SCENARIO(exports, "prints the answers to exporting blocks, by their base and by an inner pointer")
{
    card_use(0);
    for (size_t offset = 0; offset <= KIB; offset += KIB) {
        CUipcMemHandle handle;
        printf("%d\n", cuIpcGetMemHandle(&handle, reused_block(4 * MIB) + offset));
    }
}

static void expect_freed_at_once(CUdeviceptr block, size_t size)
{
    size_t before = card_actual(card_current()).free;
    DRIVER(cuMemFree, block);
    EXPECT(card_actual(card_current()).free >= before + size);
}

SCENARIO(marked_blocks, "a block that was exported or given an attribute is really freed")
{
    const size_t size = 4 * MIB;
    const unsigned on = 1;
    CUipcMemHandle handle;
    card_use(0);

    CUdeviceptr block = reused_block(size);
    DRIVER(cuIpcGetMemHandle, &handle, block + size / 2);
    expect_freed_at_once(block, size);

    block = reused_block(size);
    DRIVER(cuPointerSetAttribute, &on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, block);
    expect_freed_at_once(block, size);
}

SCENARIO(peers, "once another card can reach this one, every free is a real one")
{
    const size_t size = 4 * MIB;
    CUcontext owner = NULL;
    card_use(0);
    memory_churn(size);
    DRIVER(cuCtxGetCurrent, &owner);
    card_use(1);
    DRIVER(cuCtxEnablePeerAccess, owner, 0);
    card_use(0);
    expect_freed_at_once(reused_block(size), size);
}

SCENARIO(frees_in_captures, "what is freed during one capture after another does not pile up")
{
    const size_t size = 24 * MIB;
    card_use(0);
    CUstream stream = work_stream();
    RUNTIME(cudaFree, memory_get(size));
    size_t before = card_actual(card_current()).free;
    for (int round = 0; round < 20; round++) {
        CUgraph graph = NULL;
        void *block = memory_get(size);
        DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_RELAXED);
        RUNTIME(cudaFree, block);
        DRIVER(cuStreamEndCapture, stream, &graph);
        DRIVER(cuGraphDestroy, graph);
    }
    EXPECT(card_actual(card_current()).free + 2 * size >= before);
}
