/*
 * A full card, for the runs with faults: refusals, loans, handles and a rescued launch. A fault may
 * cost a cure, so any status will do here. But a kernel must run exactly as often as it was
 * launched.
 */
#include "tests/fixtures/jobs/common/kernels.h"
#include "tests/fixtures/sim/libs/api.h"
#include "tests/stress/worker.h"

#define SURELY(name, ...) job_check_driver(#name, (CUresult)REPEATED(name(__VA_ARGS__)))

static void launch_hungry_kernel(struct worker *worker, CUdeviceptr counter)
{
    enum { THREADS = 108 * 2048 }; /* on a simulated card */
    char text[KERNELS_TEXT_SIZE];
    CUmodule module;
    CUfunction hungry;
    if (cuModuleLoadData(&module, kernels_hungry(text, 600 * MIB, THREADS)) != CUDA_SUCCESS)
        return;
    SURELY(cuModuleGetFunction, &hungry, module, "hungry");
    SURELY(cuMemsetD32Async, counter, 0, 1, worker->stream);
    CUresult status =
        cuLaunchKernel(hungry, 1, 1, 1, 1, 1, 1, 0, worker->stream, (void *[]){&counter}, NULL);
    uint32_t runs;
    SURELY(cuMemcpyDtoHAsync, &runs, counter, sizeof runs, worker->stream);
    EXPECT(runs == (status == CUDA_SUCCESS));
    SURELY(cuModuleUnload, module);
    SURELY(cuCtxSetLimit, CU_LIMIT_STACK_SIZE, 0);
}

void pressure_apply(struct worker *worker)
{
    CUdeviceptr counter, all = 0, lent = 0, ordered = 0;
    size_t free;
    SURELY(cuMemAlloc, &counter, sizeof(uint32_t));
    SURELY(cuMemGetInfo, &free, NULL);
    if (cuMemAlloc(&all, free) != CUDA_SUCCESS)
        all = 0;
    for (int i = 0; i < 2 && !lent; i++)
        if (cuMemAlloc(&lent, 64 * MIB) != CUDA_SUCCESS)
            lent = 0;
    cudnnHandle_t cudnn;
    if (cudnnCreate(&cudnn) == 0)
        cudnnDestroy(cudnn);
    launch_hungry_kernel(worker, counter);
    for (int i = 0; i < 2 && !ordered; i++)
        if (cuMemAllocAsync(&ordered, 600 * MIB, worker->stream) != CUDA_SUCCESS)
            ordered = 0;
    SURELY(cuMemFreeAsync, ordered, worker->stream);
    SURELY(cuStreamSynchronize, worker->stream);
    SURELY(cuMemFree, lent);
    SURELY(cuMemFree, all);
    SURELY(cuMemFree, counter);
}
