/* The kernels that nvcc registers from a program's constructors, loaded lazily per context. */
#include "tests/sim/runtime/runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <uthash.h>

/* A driver object that exists once in each context that has needed it. */
struct loaded {
    unsigned long long context;
    void *object;
    struct loaded *next;
};

struct image {
    const void *fatbin;
    struct loaded *modules;
    struct image *next;
};

struct kernel {
    const void *address; /* of its stub on the host */
    const char *name;
    struct image *image;
    struct loaded *functions;
    UT_hash_handle hh;
};

/* Guards both, and everything reached from them. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct image *images;
static struct kernel *kernels;

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        abort(); /* Registration has no way to fail. */
    return memory;
}

static struct loaded *slot_for(struct loaded **list, unsigned long long context)
{
    while (*list && (*list)->context != context)
        list = &(*list)->next;
    if (!*list) {
        *list = allocate(sizeof **list);
        (*list)->context = context;
    }
    return *list;
}

static CUresult load(struct kernel *kernel, CUfunction *function)
{
    unsigned long long context = runtime_context_id();
    CUresult result = CUDA_SUCCESS;
    struct loaded *module = slot_for(&kernel->image->modules, context);
    struct loaded *found = slot_for(&kernel->functions, context);
    if (!module->object)
        result = DRIVER(cuModuleLoadData)((CUmodule *)&module->object, kernel->image->fatbin);
    if (result == CUDA_SUCCESS && !found->object)
        result =
            DRIVER(cuModuleGetFunction)((CUfunction *)&found->object, module->object, kernel->name);
    *function = found->object;
    return result;
}

CUresult runtime_function(const void *address, CUfunction *function)
{
    struct kernel *kernel;
    *function = (CUfunction)address;
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(kernels, &address, kernel);
    CUresult result = kernel ? load(kernel, function) : CUDA_SUCCESS;
    pthread_mutex_unlock(&lock);
    return result;
}

cudaError_t cudaGetFuncBySymbol(cudaFunction_t *function, const void *kernel)
{
    return IN_CONTEXT(runtime_function(kernel, function));
}

static int attribute_of(CUfunction function, CUfunction_attribute attribute)
{
    int value = 0;
    DRIVER(cuFuncGetAttribute)(&value, attribute, function);
    return value;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel)
{
    CUfunction function = NULL;
    cudaError_t status = IN_CONTEXT(runtime_function(kernel, &function));
    if (status == cudaSuccess)
        *attributes = (struct cudaFuncAttributes){
            .maxThreadsPerBlock = attribute_of(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            .numRegs = attribute_of(function, CU_FUNC_ATTRIBUTE_NUM_REGS),
            .ptxVersion = attribute_of(function, CU_FUNC_ATTRIBUTE_PTX_VERSION),
            .binaryVersion = attribute_of(function, CU_FUNC_ATTRIBUTE_BINARY_VERSION),
        };
    return status;
}

cudaError_t cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute attribute, int value)
{
    CUfunction function;
    return IN_CONTEXT(
        runtime_function(kernel, &function)
            ?: DRIVER(cuFuncSetAttribute)(function, (CUfunction_attribute)attribute, value));
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, const void *kernel,
                                                                   int threads, size_t shared,
                                                                   unsigned flags)
{
    CUfunction function;
    return IN_CONTEXT(runtime_function(kernel, &function)
                          ?: DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags)(
                                 blocks, function, threads, shared, flags));
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are nvcc's. */

RUNTIME_EXPORT struct image *__cudaRegisterFatBinary(const void *fatbin)
{
    struct image *image = allocate(sizeof *image);
    image->fatbin = fatbin;
    pthread_mutex_lock(&lock);
    image->next = images;
    images = image;
    pthread_mutex_unlock(&lock);
    return image;
}

/* nvcc passes more arguments, which describe launch bounds. */
RUNTIME_EXPORT void __cudaRegisterFunction(struct image *image, const void *address,
                                           const char *name)
{
    struct kernel *kernel = allocate(sizeof *kernel);
    *kernel = (struct kernel){.address = address, .name = name, .image = image};
    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(kernels, address, kernel);
    pthread_mutex_unlock(&lock);
}

/* Device variables take no memory here, and images stay registered until the process ends. */
RUNTIME_EXPORT void __cudaRegisterVar(void)
{
}

RUNTIME_EXPORT void __cudaRegisterFatBinaryEnd(void)
{
}

RUNTIME_EXPORT void __cudaUnregisterFatBinary(void)
{
}

/* What stands between <<< and >>> waits here for the kernel's stub. */
static _Thread_local cudaLaunchConfig_t pending;

RUNTIME_EXPORT unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared,
                                                    cudaStream_t stream)
{
    pending = (cudaLaunchConfig_t){
        .gridDim = grid, .blockDim = block, .dynamicSmemBytes = shared, .stream = stream};
    return 0;
}

RUNTIME_EXPORT cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared,
                                                      cudaStream_t *stream)
{
    *grid = pending.gridDim;
    *block = pending.blockDim;
    *shared = pending.dynamicSmemBytes;
    *stream = pending.stream;
    return cudaSuccess;
}

/* NOLINTEND(bugprone-reserved-identifier) */

void runtime_register(const void *image, const void *address, const char *name)
{
    __cudaRegisterFunction(__cudaRegisterFatBinary(image), address, name);
}
