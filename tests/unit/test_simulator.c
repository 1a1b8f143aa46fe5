/* The stand-in driver must be strict, or the tests that stand on it prove nothing. */
#include "tests/unit/simulated.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

TEST(sizes_are_rounded_as_on_a_card)
{
    start();
    size_t before = cusim_free_bytes(0);
    ck_assert_uint_eq(allocate(1) % 512, 0);
    ck_assert_uint_eq(before - cusim_free_bytes(0), 512);
    allocate(MIB + 1);
    ck_assert_uint_eq(before - cusim_free_bytes(0), 512 + 2 * MIB);
}

TEST(bad_requests_and_bad_frees_are_refused)
{
    start();
    CUdeviceptr address = allocate(4096), other;
    IS(INVALID_VALUE, cuMemAlloc(&other, 0));
    IS(OUT_OF_MEMORY, cuMemAlloc(&other, 1000 * MIB));
    IS(OUT_OF_MEMORY, cuMemAlloc(&other, SIZE_MAX));
    IS(INVALID_VALUE, cuMemFree(address + 512));
    IS(INVALID_VALUE, cuMemFree((uintptr_t)&other));
    OK(cuMemFree(address));
    IS(INVALID_VALUE, cuMemFree(address));
    OK(cuCtxSetCurrent(NULL));
    IS(INVALID_CONTEXT, cuMemAlloc(&other, 1));
}

TEST(a_reset_keeps_the_handle_changes_the_id_and_spares_what_has_no_context)
{
    CUcontext context = start();
    unsigned long long first, second;
    CUmemGenericAllocationHandle handle;
    CUdeviceptr ordered;
    OK(cuCtxGetId(NULL, &first));
    allocate(100 * MIB);
    OK(cusim_take(50 * MIB));
    OK(cuMemCreate(&handle, 10 * MIB, &on_card, 0));
    OK(cuMemAllocAsync(&ordered, 32 * MIB, NULL));
    OK(cuDevicePrimaryCtxReset(0));
    ck_assert_uint_eq(cusim_process_bytes(0), 42 * MIB);
    IS(CONTEXT_IS_DESTROYED, cuCtxSynchronize());
    ck_assert_ptr_eq(enter(0), context);
    OK(cuCtxGetId(NULL, &second));
    ck_assert_uint_ne(first, second);
}

TEST(created_memory_lasts_until_its_last_reference_and_mapping_are_gone)
{
    start();
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    CUipcMemHandle exported;
    OK(cuMemCreate(&handle, 4 * MIB, &on_card, 0));
    OK(cuMemAddressReserve(&address, 4 * MIB, 0, 0, 0));
    OK(cuMemMap(address, 4 * MIB, 0, handle, 0));
    OK(cuMemRelease(handle));
    IS(INVALID_VALUE, cuMemRelease(handle));
    IS(INVALID_VALUE, cuMemsetD32(address, 7, 1));
    IS(INVALID_VALUE, cuIpcGetMemHandle(&exported, address));
    IS(INVALID_VALUE, cuMemUnmap(address, 2 * MIB));
    ck_assert_uint_eq(free_mib(), 996);
    OK(cuMemUnmap(address, 4 * MIB));
    ck_assert_uint_eq(free_mib(), 1000);
}

TEST(managed_pages_and_idle_pools_give_way)
{
    start();
    CUdeviceptr managed, ordered;
    OK(cuMemAllocManaged(&managed, 400 * MIB, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemsetD8(managed, 0, 400 * MIB));
    OK(cuMemAllocAsync(&ordered, 320 * MIB, NULL));
    OK(cuMemFreeAsync(ordered, NULL));
    ck_assert_uint_eq(free_mib(), 280);
    OK(cuMemFree(allocate(900 * MIB)));
    ck_assert_uint_eq(free_mib(), 900);
}

TEST(work_takes_effect_only_when_it_ends_and_in_stream_order)
{
    start();
    CUdeviceptr address = allocate(4);
    CUstream stream = new_stream();
    uint32_t *flag = hold_up(stream);
    OK(cuMemsetD32Async(address, 7, 1, stream));
    IS(NOT_READY, cuStreamQuery(stream));
    ck_assert_uint_eq(word_at(address), 0);
    *flag = 1;
    OK(cuStreamSynchronize(stream));
    ck_assert_uint_eq(word_at(address), 7);
}

TEST(a_free_waits_for_a_peer_and_a_synchronisation_does_not)
{
    CUcontext own = start();
    CUdeviceptr address = allocate(4);
    enter(1);
    OK(cuCtxEnablePeerAccess(own, 0));
    CUstream stream = new_stream();
    uint32_t *flag = hold_up(stream);
    write_later(stream, address, 7);
    enter(0);
    OK(cuCtxSynchronize());
    *flag = 1;
    OK(cuMemFree(address));
    OK(cuStreamQuery(stream));
    ck_assert_uint_eq(cusim_stats().violations, 0);
}

TEST(a_kernel_that_cannot_reach_its_memory_leaves_a_sticky_error)
{
    start();
    CUdeviceptr address = allocate(4);
    enter(1);
    OK(launch(kernel(KERNELS_PTX, "increment"), NULL, address));
    IS(ILLEGAL_ADDRESS, cuCtxSynchronize());
    IS(ILLEGAL_ADDRESS, cuMemAlloc(&address, 4));
}

TEST(freeing_under_pending_work_or_a_collective_is_a_violation)
{
    silence();
    start();
    CUdeviceptr address = allocate(4);
    CUstream stream = new_stream();
    uint32_t *flag = hold_up(stream);
    write_later(stream, address, 7);
    OK(cuMemFreeAsync(address, new_stream()));
    *flag = 1;
    OK(cuCtxSynchronize());
    ck_assert_uint_eq(cusim_stats().violations, 1);
    cusim_collective_begin();
    OK(cuMemFree(allocate(4)));
    ck_assert_uint_eq(cusim_stats().violations, 2);
}

static void *allocate_in(void *context)
{
    CUdeviceptr address;
    cuCtxSetCurrent(context);
    cuMemAlloc(&address, 4);
    return NULL;
}

TEST_LOOP(only_a_global_capture_is_spoilt_by_another_thread, 3)
{
    silence();
    CUcontext context = start();
    CUstream stream = new_stream();
    CUgraph graph;
    pthread_t thread;
    OK(cuStreamBeginCapture(stream, _i));
    ck_assert_int_eq(pthread_create(&thread, NULL, allocate_in, context), 0);
    pthread_join(thread, NULL);
    bool spoilt = cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    ck_assert(spoilt == (_i == CU_STREAM_CAPTURE_MODE_GLOBAL));
    ck_assert_uint_eq(cusim_stats().violations, spoilt);
}

TEST(no_capture_mode_allows_synchronising_the_context)
{
    silence();
    start();
    CUstream stream = new_stream();
    CUgraph graph;
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuMemFree(allocate(4)));
    IS(STREAM_CAPTURE_UNSUPPORTED, cuCtxSynchronize());
    IS(STREAM_CAPTURE_INVALIDATED, cuStreamEndCapture(stream, &graph));
}

TEST(a_first_launch_that_fails_for_memory_has_no_effect)
{
    start();
    char text[KERNELS_TEXT_SIZE];
    CUfunction hungry = kernel(kernels_hungry(text, 700 * MIB, 108 * 2048), "hungry");
    CUdeviceptr counter = allocate(4), obstacle = allocate(400 * MIB);
    IS(OUT_OF_MEMORY, launch(hungry, NULL, counter));
    OK(cuMemFree(obstacle));
    OK(launch(hungry, NULL, counter));
    OK(launch(hungry, NULL, counter));
    ck_assert_uint_eq(word_at(counter), 2);
    ck_assert_uint_eq(free_mib(), 299);
}

TEST(a_larger_stack_costs_its_growth_for_every_thread)
{
    start();
    size_t stack;
    OK(cuCtxGetLimit(&stack, CU_LIMIT_STACK_SIZE));
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, stack + 512));
    ck_assert_uint_eq(free_mib(), 1000 - 108);
}

TEST(a_library_takes_its_memory_at_its_first_use)
{
    start();
    char text[KERNELS_TEXT_SIZE];
    CUlibrary library;
    CUmodule module;
    OK(cuLibraryLoadData(&library, kernels_heavy(text, 200 * MIB), NULL, NULL, 0, NULL, NULL, 0));
    ck_assert_uint_eq(free_mib(), 1000);
    OK(cuLibraryGetModule(&module, library));
    ck_assert_uint_eq(free_mib(), 800);
    OK(cuLibraryUnload(library));
    ck_assert_uint_eq(free_mib(), 1000);
}

TEST(a_forked_child_has_no_driver)
{
    silence();
    start();
    pid_t child = fork();
    if (child == 0)
        _exit(cuCtxSynchronize() == CUDA_ERROR_NOT_INITIALIZED && cusim_stats().violations ? 0 : 1);
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

TEST(exactly_the_calls_asked_for_fail)
{
    start();
    CUdeviceptr address;
    cusim_fail("cuMemAlloc", 2, 1, CUDA_ERROR_UNKNOWN);
    allocate(2 * MIB);
    IS(UNKNOWN, cuMemAlloc(&address, 2 * MIB));
    allocate(2 * MIB);
    ck_assert_uint_eq(free_mib(), 996);
    ck_assert_uint_eq(cusim_calls("cuMemAlloc"), 3);
}

static void *found(const char *name, int version, cuuint64_t flags)
{
    void *function;
    OK(cuGetProcAddress(name, &function, version, flags, NULL));
    return function;
}

TEST(a_look_up_gets_the_form_of_its_version)
{
    setenv("CUSIM_VERSION", "12000", 1);
    ck_assert_ptr_eq(found("cuMemAlloc", 3020, 0), (void *)cuMemAlloc);
    ck_assert_ptr_ne(found("cuMemAlloc", 2000, 0), (void *)cuMemAlloc);
    ck_assert_ptr_null(found("cuMemAlloc_v2", 12000, 0));
    ck_assert_ptr_null(found("cuMemCreate", 10010, 0));
    ck_assert_ptr_null(found("cuGreenCtxCreate", 12000, 0));
    ck_assert_ptr_null(found("", 12000, 0));
    const cuuint64_t per_thread = CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
    ck_assert_ptr_eq(found("cuLaunchKernel", 12000, 0), (void *)cuLaunchKernel);
    ck_assert_ptr_ne(found("cuLaunchKernel", 12000, per_thread), (void *)cuLaunchKernel);
    ck_assert_ptr_eq(found("cuMemAlloc", 12000, per_thread), (void *)cuMemAlloc);
}

TEST(visible_devices_are_named_by_index_or_uuid_up_to_the_first_bad_one)
{
    setenv("CUSIM_CARDS", "1000,2000,3000", 1);
    setenv("CUDA_VISIBLE_DEVICES", "GPU-c0ffee02,0,7,1", 1);
    int count;
    size_t total;
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    OK(cuDeviceTotalMem(&total, 0));
    ck_assert_int_eq(count, 2);
    ck_assert_uint_eq(total, 3000 * MIB);
}
