/* The stand-in driver reuses handles and addresses at once, and the new owner inherits nothing. */
#include "tests/unit/simulated.h"

static CUevent new_event(void)
{
    CUevent event;
    OK(cuEventCreate(&event, 0));
    return event;
}

static CUarray new_array(void)
{
    CUarray array;
    OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){64, 64, CU_AD_FORMAT_FLOAT, 1}));
    return array;
}

static CUmemGenericAllocationHandle new_physical(void)
{
    CUmemGenericAllocationHandle handle;
    OK(cuMemCreate(&handle, 2 * MIB, &on_card, 0));
    return handle;
}

static CUmemoryPool new_pool(void)
{
    CUmemoryPool pool;
    CUmemPoolProps properties = {.allocType = on_card.type, .location = on_card.location};
    OK(cuMemPoolCreate(&pool, &properties));
    return pool;
}

static CUcontext new_context_on(CUdevice device)
{
    CUcontext context;
    OK(cuCtxCreate(&context, NULL, 0, device));
    return context;
}

/* The older of two is destroyed last, so that neither a counter nor a queue would pass. */
#define ASSERT_REUSED(make, destroy)                   \
    do {                                               \
        __typeof__(make) older = make, newer = make;   \
        OK(destroy(newer));                            \
        OK(destroy(older));                            \
        ck_assert((make) == older && (make) == newer); \
    } while (0)

TEST(the_next_of_each_kind_gets_the_handle_that_was_destroyed_last)
{
    start();
    ASSERT_REUSED(new_stream(), cuStreamDestroy);
    ASSERT_REUSED(new_event(), cuEventDestroy);
    ASSERT_REUSED(new_array(), cuArrayDestroy);
    ASSERT_REUSED(new_physical(), cuMemRelease);
    ASSERT_REUSED(new_pool(), cuMemPoolDestroy);
    ASSERT_REUSED(new_green(), cuGreenCtxDestroy);
    ASSERT_REUSED(allocate(100), cuMemFree);
    ASSERT_REUSED(allocate(20 * MIB), cuMemFree);
    ASSERT_REUSED(new_context_on(0), cuCtxDestroy);
}

TEST(a_default_stream_does_not_use_up_a_free_handle)
{
    start();
    CUstream stream = new_stream();
    OK(cuStreamDestroy(stream));
    OK(cuStreamQuery(NULL));
    IS(INVALID_HANDLE, cuStreamQuery(stream));
    ck_assert_ptr_eq(new_stream(), stream);
}

TEST(a_destroyed_streams_work_goes_on_in_order_and_does_not_hold_up_its_heir)
{
    start();
    CUdeviceptr address = allocate(4);
    CUstream stream = new_stream();
    uint32_t *flag = hold_up(stream);
    OK(cuMemsetD32Async(address, 7, 1, stream));
    OK(cuStreamDestroy(stream));
    ck_assert_ptr_eq(new_stream(), stream);
    OK(cuMemsetD32Async(address, 5, 1, stream));
    OK(cuStreamQuery(stream));
    ck_assert_uint_eq(word_at(address), 5);
    *flag = 1;
    OK(cuCtxSynchronize());
    ck_assert_uint_eq(word_at(address), 7);
}

TEST(a_capture_ends_with_its_stream)
{
    start();
    CUstream stream = new_stream();
    CUgraph graph;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuStreamDestroy(stream));
    ck_assert_ptr_eq(new_stream(), stream);
    IS(ILLEGAL_STATE, cuStreamEndCapture(stream, &graph));
    allocate(4);
}

TEST(a_destroyed_pools_memory_lives_until_freed_and_is_not_its_heirs)
{
    start();
    CUmemoryPool pool = new_pool();
    CUdeviceptr address;
    cuuint64_t reserved;
    OK(cuMemAllocFromPoolAsync(&address, 64 * MIB, pool, NULL));
    OK(cuMemPoolDestroy(pool));
    IS(INVALID_VALUE, cuMemPoolTrimTo(pool, 0));
    ck_assert_ptr_eq(new_pool(), pool);
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved));
    ck_assert_uint_eq(reserved, 0);
    OK(cuMemsetD32(address, 7, 1));
    OK(cuCtxSynchronize());
    ck_assert_uint_eq(free_mib(), 936);
    OK(cuMemFreeAsync(address, NULL));
    ck_assert_uint_eq(free_mib(), 1000);
}

TEST(a_reused_context_has_a_new_id_and_may_be_on_another_card)
{
    start();
    unsigned long long first, second;
    CUcontext context = new_context_on(0);
    OK(cuCtxGetId(context, &first));
    OK(cuCtxDestroy(context));
    ck_assert_ptr_eq(new_context_on(1), context);
    OK(cuCtxGetId(context, &second));
    ck_assert_uint_ne(first, second);
    allocate(10 * MIB);
    ck_assert_uint_eq(cusim_process_bytes(1), 110 * MIB);
}

TEST(a_green_contexts_streams_do_not_come_back_with_its_handle)
{
    start();
    CUgreenCtx green = new_green();
    CUstream stream;
    OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
    OK(cuGreenCtxDestroy(green));
    ck_assert_ptr_eq(new_green(), green);
    IS(CONTEXT_IS_DESTROYED, cuStreamQuery(stream));
}
