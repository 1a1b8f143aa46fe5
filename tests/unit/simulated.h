/* What the tests of the stand-in driver share. Each helper fails the test if its calls fail. */
#pragma once

#include "tests/fixtures/jobs/common/kernels.h"
#include "tests/fixtures/sim/driver/cusim.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

#define MIB ((size_t)1 << 20)
#define IS(status, call) ck_assert_int_eq(call, CUDA_ERROR_##status)
#define OK(call) ck_assert_int_eq(call, CUDA_SUCCESS)

static const CUmemAllocationProp on_card = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                            .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

static inline CUcontext enter(CUdevice device)
{
    CUcontext context;
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxSetCurrent(context));
    return context;
}

/* Two cards, with 1,000 MiB free beside a context. */
static inline CUcontext start(void)
{
    setenv("CUSIM_CARDS", "1100,1100", 1);
    setenv("CUSIM_CONTEXT", "100", 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    OK(cuInit(0));
    return enter(0);
}

/* For tests that cause violations on purpose. */
static inline void silence(void)
{
    ck_assert_ptr_nonnull(freopen("/dev/null", "w", stderr));
}

static inline size_t free_mib(void)
{
    return cusim_free_bytes(0) / MIB;
}

static inline CUdeviceptr allocate(size_t bytes)
{
    CUdeviceptr address;
    OK(cuMemAlloc(&address, bytes));
    return address;
}

static inline CUstream new_stream(void)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    return stream;
}

static inline CUgreenCtx new_green(void)
{
    CUdevResource processors;
    CUdevResourceDesc resources;
    CUgreenCtx green;
    OK(cuDeviceGetDevResource(0, &processors, CU_DEV_RESOURCE_TYPE_SM));
    OK(cuDevResourceGenerateDesc(&resources, &processors, 1));
    OK(cuGreenCtxCreate(&green, resources, 0, CU_GREEN_CTX_DEFAULT_STREAM));
    return green;
}

static inline uint32_t word_at(CUdeviceptr address)
{
    uint32_t word;
    OK(cuMemcpyDtoH(&word, address, sizeof word));
    return word;
}

static inline CUfunction kernel(const char *ptx, const char *name)
{
    CUmodule module;
    CUfunction function;
    OK(cuModuleLoadData(&module, ptx));
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

static inline CUresult launch(CUfunction function, CUstream stream, CUdeviceptr address)
{
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&address}, NULL);
}

static inline void write_later(CUstream stream, CUdeviceptr address, uint32_t value)
{
    void *arguments[] = {&address, &(uint64_t){1}, &value, &(uint32_t){20}};
    OK(cuLaunchKernel(kernel(KERNELS_PTX, "fill"), 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL));
}

/* Holds the stream up until the word that is returned is set. */
static inline uint32_t *hold_up(CUstream stream)
{
    void *flag;
    OK(cuMemAllocHost(&flag, sizeof(uint32_t)));
    OK(launch(kernel(KERNELS_PTX, "wait_for"), stream, (uintptr_t)flag));
    return flag;
}
