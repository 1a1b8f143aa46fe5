/* Launching kernels and host functions, and what can be asked about a kernel. */
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/device.h"
#include "tests/sim/driver/module.h"
#include "tests/sim/driver/work.h"

#include <string.h>

/* The longest parameter list of a kernel that does something, as laid out in a buffer. */
struct arguments {
    CUdeviceptr address;
    uint64_t count;
    uint32_t value, milliseconds;
};

static CUresult read_arguments(enum behaviour behaviour, void **each, void **extra,
                               struct arguments *arguments)
{
    REQUIRE(!each != !extra);
    if (each) {
        memcpy(&arguments->address, each[0], sizeof arguments->address);
        if (behaviour == DOES_FILL) {
            memcpy(&arguments->count, each[1], sizeof arguments->count);
            memcpy(&arguments->value, each[2], sizeof arguments->value);
            memcpy(&arguments->milliseconds, each[3], sizeof arguments->milliseconds);
        }
        return CUDA_SUCCESS;
    }
    while (*extra && (uintptr_t)*extra != CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT)
        extra += 2;
    REQUIRE(*extra);
    memcpy(arguments, extra[1], behaviour == DOES_FILL ? sizeof *arguments : sizeof(CUdeviceptr));
    return CUDA_SUCCESS;
}

static CUresult describe_work(CUfunction function, void **each, void **extra, struct work *work)
{
    static const enum work_kind kinds[] = {
        [DOES_INCREMENT] = WORK_INCREMENT, [DOES_FILL] = WORK_SET, [DOES_WAIT_FOR] = WORK_WAIT_FOR};
    struct arguments arguments = {.count = 1};
    if (function->behaviour != DOES_NOTHING)
        TRY(read_arguments(function->behaviour, each, extra, &arguments));
    *work = (struct work){.kind = kinds[function->behaviour],
                          .is_kernel = true,
                          .to = arguments.address,
                          .bytes = arguments.count * sizeof(uint32_t),
                          .value = arguments.value,
                          .width = sizeof(uint32_t),
                          .milliseconds = arguments.milliseconds};
    return CUDA_SUCCESS;
}

static CUresult load(CUfunction function)
{
    if (!function->loaded) {
        TRY(device_take(function->object.context->device, config.launch));
        function->object.cost = config.launch;
        function->loaded = true;
    }
    return CUDA_SUCCESS;
}

static CUresult launch(CUcontext current, const CUlaunchConfig *shape, CUfunction function,
                       void **each, void **extra)
{
    REQUIRE(shape);
    work_wait_to_launch(current);
    CUstream stream = shape->hStream;
    TRY(stream_for_work(current, &stream));
    uint64_t threads = (uint64_t)shape->blockDimX * shape->blockDimY * shape->blockDimZ;
    REQUIRE(threads && threads <= THREADS_PER_BLOCK);
    REQUIRE(shape->gridDimX && shape->gridDimY && shape->gridDimZ);
    CUcontext context = stream->object.context;
    TRY(library_resolve(context, &function));
    if (function->object.context != context->owner)
        return CUDA_ERROR_INVALID_HANDLE;
    struct work work;
    TRY(describe_work(function, each, extra, &work));
    TRY(load(function));
    TRY(context_need_local(context, function->local));
    work_submit(stream, &work);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void **each, void **extra)
{
    ENTER(cuLaunchKernel, NEEDS_LOCK);
    CUlaunchConfig shape = {grid_x,  grid_y, grid_z, block_x, block_y,
                            block_z, shared, stream, NULL,    0};
    return launch(call.context, &shape, function, each, extra);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *shape, CUfunction function, void **each,
                          void **extra)
{
    ENTER(cuLaunchKernelEx, NEEDS_LOCK);
    return launch(call.context, shape, function, each, extra);
}

CUresult cuLaunchCooperativeKernelMultiDevice(CUDA_LAUNCH_PARAMS *list, unsigned count,
                                              unsigned flags)
{
    ENTER(cuLaunchCooperativeKernelMultiDevice, NEEDS_LOCK);
    REQUIRE(list && count && flags < 2 * CUDA_COOPERATIVE_LAUNCH_MULTI_DEVICE_NO_POST_LAUNCH_SYNC);
    for (const CUDA_LAUNCH_PARAMS *one = list; one < list + count; one++) {
        CUlaunchConfig shape = {
            one->gridDimX,  one->gridDimY,       one->gridDimZ, one->blockDimX, one->blockDimY,
            one->blockDimZ, one->sharedMemBytes, one->hStream,  NULL,           0};
        TRY(launch(call.context, &shape, one->function, one->kernelParams, NULL));
    }
    return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    ENTER(cuLaunchHostFunc, NEEDS_LOCK);
    TRY(stream_for_work(call.context, &stream));
    REQUIRE(function);
    work_submit(stream, &(struct work){.kind = WORK_CALL, .function = function, .data = data});
    return CUDA_SUCCESS;
}

CUresult cuFuncLoad(CUfunction function)
{
    ENTER(cuFuncLoad, NEEDS_CONTEXT);
    TRY(library_resolve(call.context, &function));
    return load(function);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function)
{
    ENTER(cuFuncGetAttribute, NEEDS_CONTEXT);
    TRY(library_resolve(call.context, &function));
    REQUIRE(value && attribute < CU_FUNC_ATTRIBUTE_MAX);
    const int values[CU_FUNC_ATTRIBUTE_MAX] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = THREADS_PER_BLOCK,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = (int)function->local,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = 32,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = 80,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = 80,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = 48 << 10,
    };
    *value = values[attribute];
    return CUDA_SUCCESS;
}

/* Tuning is checked, then ignored. */

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    ENTER(cuFuncSetAttribute, NEEDS_CONTEXT);
    REQUIRE(attribute < CU_FUNC_ATTRIBUTE_MAX && value >= CU_SHAREDMEM_CARVEOUT_DEFAULT);
    return library_resolve(call.context, &function);
}

CUresult cuFuncSetCacheConfig(CUfunction function, CUfunc_cache preference)
{
    ENTER(cuFuncSetCacheConfig, NEEDS_CONTEXT);
    REQUIRE(preference <= CU_FUNC_CACHE_PREFER_EQUAL);
    return library_resolve(call.context, &function);
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function,
                                                              int threads, size_t shared,
                                                              unsigned flags)
{
    ENTER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, NEEDS_CONTEXT);
    (void)shared;
    TRY(library_resolve(call.context, &function));
    REQUIRE(blocks && threads > 0 && flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE);
    *blocks = THREADS_PER_MULTIPROCESSOR / (threads < 64 ? 64 : threads);
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialBlockSize(int *grid, int *threads, CUfunction function,
                                          CUoccupancyB2DSize shared_for, size_t shared, int limit)
{
    ENTER(cuOccupancyMaxPotentialBlockSize, NEEDS_CONTEXT);
    (void)shared_for, (void)shared;
    TRY(library_resolve(call.context, &function));
    REQUIRE(grid && threads);
    *threads = limit > 0 && limit < THREADS_PER_BLOCK ? limit : THREADS_PER_BLOCK;
    *grid = MULTIPROCESSORS * (THREADS_PER_MULTIPROCESSOR / *threads);
    return CUDA_SUCCESS;
}
