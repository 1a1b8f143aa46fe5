/* Less usual ways in which the stand-in driver takes memory or begins a capture. */
#include "tests/unit/simulated.h"

TEST(a_mapping_costs_memory_and_a_refused_one_has_no_effect)
{
    setenv("CUSIM_MAPPING", "10", 1);
    start();
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address, rest = allocate(896 * MIB);
    OK(cuMemCreate(&handle, 100 * MIB, &on_card, 0));
    OK(cuMemAddressReserve(&address, 100 * MIB, 0, 0, 0));
    IS(OUT_OF_MEMORY, cuMemMap(address, 100 * MIB, 0, handle, 0));
    OK(cuMemFree(rest));
    OK(cuMemMap(address, 100 * MIB, 0, handle, 0));
    ck_assert_uint_eq(free_mib(), 890);
    OK(cuMemUnmap(address, 100 * MIB));
    ck_assert_uint_eq(free_mib(), 900);
}

TEST(a_green_contexts_stream_can_run_out_of_memory)
{
    setenv("CUSIM_STREAM", "600", 1);
    start();
    CUgreenCtx green = new_green();
    CUstream stream;
    OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    IS(OUT_OF_MEMORY, cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
}

TEST(stream_ordered_memory_is_on_the_streams_card)
{
    CUcontext first = start(), owner;
    CUstream stream = new_stream();
    CUdeviceptr address;
    enter(1);
    OK(cuStreamGetCtx(stream, &owner));
    ck_assert_ptr_eq(owner, first);
    OK(cuMemAllocAsync(&address, 64 * MIB, stream));
    ck_assert_uint_eq(cusim_process_bytes(0), 164 * MIB);
    ck_assert_uint_eq(cusim_process_bytes(1), 100 * MIB);
}

static const CUmemAllocationProp on_second_part_of_card_1 = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                             .location = {6, 1 | 1 << 8}};

TEST(a_locality_domain_is_its_cards_memory)
{
    setenv("CUSIM_VERSION", "13040", 1);
    start();
    CUmemGenericAllocationHandle handle;
    CUmemoryPool pool;
    CUdeviceptr address;
    OK(cuMemCreate(&handle, 100 * MIB, &on_second_part_of_card_1, 0));
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location = on_second_part_of_card_1.location}));
    OK(cuMemAllocFromPoolAsync(&address, 64 * MIB, pool, NULL));
    ck_assert_uint_eq(cusim_process_bytes(1), 164 * MIB);
    OK(cuMemRelease(handle));
    ck_assert_uint_eq(cusim_process_bytes(1), 64 * MIB);
}

TEST(the_default_version_has_neither_locality_domains_nor_recapture)
{
    start();
    CUmemGenericAllocationHandle handle;
    void *function;
    IS(INVALID_VALUE, cuMemCreate(&handle, 2 * MIB, &on_second_part_of_card_1, 0));
    OK(cuGetProcAddress("cuStreamBeginRecaptureToGraph", &function, 13000, 0, NULL));
    ck_assert_ptr_null(function);
}

static uint32_t word_after(CUgraphExec instance, CUdeviceptr address)
{
    OK(cuGraphLaunch(instance, NULL));
    return word_at(address);
}

TEST_LOOP(a_recapture_is_a_capture_that_replaces_the_graphs_work, 2)
{
    setenv("CUSIM_VERSION", "13030", 1);
    start();
    CUresult (*recapture)(CUstream, CUstreamCaptureMode, CUgraph, void *, void *);
    OK(cuGetProcAddress("cuStreamBeginRecaptureToGraph", (void **)&recapture, 13030,
                        _i ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM : 0, NULL));
    CUstream stream = new_stream();
    CUdeviceptr address = allocate(4);
    CUgraph graph;
    CUgraphExec older, newer;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD32Async(address, 5, 1, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiate(&older, graph, 0));

    OK(recapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph, NULL, NULL));
    OK(cuMemsetD32Async(address, 7, 1, stream));
    OK(cuStreamEndCapture(stream, NULL));
    OK(cuGraphInstantiate(&newer, graph, 0));
    ck_assert_uint_eq(word_after(older, address), 5);
    ck_assert_uint_eq(word_after(newer, address), 7);
    ck_assert_uint_eq(cusim_calls("cuStreamBeginRecaptureToGraph_ptsz"), _i);

    silence();
    OK(recapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL, graph, NULL, NULL));
    IS(STREAM_CAPTURE_UNSUPPORTED, cuMemAlloc(&address, 4));
}
