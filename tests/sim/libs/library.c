#include "tests/sim/libs/library.h"

#include "tests/jobs/common/kernels.h"
#include "tests/sim/driver/cusim.h"
#include "tests/sim/runtime/runtime.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* More contexts, or broken calls, than any test has. */
enum { MAX_CONTEXTS = 1024, MAX_BROKEN = 16 };

/* The contexts in which a first cost has been paid. */
struct paid {
    pthread_mutex_t lock;
    size_t count;
    unsigned long long contexts[MAX_CONTEXTS];
};

static cudaError_t pay_once(struct paid *paid, cudaError_t (*pay)(size_t), size_t bytes)
{
    unsigned long long context = runtime_context_id();
    cudaError_t status = cudaSuccess;
    pthread_mutex_lock(&paid->lock);
    size_t i = 0;
    while (i < paid->count && paid->contexts[i] != context)
        i++;
    if (i == MAX_CONTEXTS)
        abort();
    if (i == paid->count && (status = pay(bytes)) == cudaSuccess)
        paid->contexts[paid->count++] = context;
    pthread_mutex_unlock(&paid->lock);
    return status;
}

static cudaError_t take_inside_driver(size_t bytes)
{
    return (cudaError_t)SIMULATOR(cusim_take)(bytes);
}

static cudaError_t allocate_until_reset(size_t bytes)
{
    void *kept;
    return cudaMalloc(&kept, bytes);
}

void *library_simulator(const char *name)
{
    void *address = runtime_driver_symbol(name);
    if (!address) {
        fprintf(stderr, "cusim: a stand-in library needs the stand-in driver's %s\n", name);
        abort();
    }
    return address;
}

size_t library_cost(const char *variable, size_t default_mib)
{
    return SIMULATOR(cusim_size)(variable, default_mib);
}

bool library_broken(const char *call, int *status)
{
    static _Atomic unsigned long calls[MAX_BROKEN];
    size_t length = strlen(call);
    const char *item = getenv("CUSIM_BROKEN");
    for (int i = 0; item && i < MAX_BROKEN; i++, item = strchr(item, ',')) {
        item += *item == ',';
        if (strncmp(item, call, length) != 0 || !strchr(":=,", item[length]))
            continue;
        char *rest = (char *)item + length;
        if (*rest == ':' && calls[i]++ >= strtoul(rest + 1, &rest, 10))
            return false;
        if (*rest == '=' && status)
            *status = (int)strtol(rest + 1, NULL, 10);
        return true;
    }
    return false;
}

cudaError_t handle_create(const char *call, const char *cost, size_t default_mib, void *made)
{
    static struct paid loaded = {.lock = PTHREAD_MUTEX_INITIALIZER};
    if (!made)
        return cudaErrorInvalidValue;
    cudaError_t status = cudaFree(NULL); /* makes the context */
    if (status != cudaSuccess)
        return status;
    if (call && library_broken(call, NULL))
        return cudaErrorUnknown;

    size_t first = library_cost(cost, default_mib);
    size_t own = library_cost("CUSIM_HANDLE", 8);
    own = own < first ? own : first;
    struct handle *handle = calloc(1, sizeof *handle);
    status = !handle ? cudaErrorMemoryAllocation
                     : pay_once(&loaded, take_inside_driver, first - own)
                           ?: cudaMalloc(&handle->memory, own ?: sizeof(uint32_t));
    if (status == cudaSuccess)
        memcpy(made, &handle, sizeof(void *));
    else
        free(handle);
    return status;
}

void handle_destroy(void *handle)
{
    if (handle)
        cudaFree(((struct handle *)handle)->memory);
    free(handle);
}

/* Their addresses stand for the kernels. */
static const char compute_kernel[] = KERNELS_HEADER KERNELS_INCREMENT;
static char convolution_kernel[KERNELS_TEXT_SIZE];

static size_t convolution_cost(void)
{
    return library_cost("CUSIM_CONVOLUTION", 150);
}

/* The share of the first convolution that a hook can see: a quarter, in whole granules. */
static size_t convolution_allocation(void)
{
    return convolution_cost() / 4 & ~(((size_t)2 << 20) - 1);
}

static void register_kernels(void)
{
    int processors = 1, threads = 1;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0);
    kernels_hungry(convolution_kernel, convolution_cost() - convolution_allocation(),
                   (size_t)processors * (size_t)threads);
    runtime_register(convolution_kernel, convolution_kernel, "hungry");
    runtime_register(compute_kernel, compute_kernel, "increment");
}

static cudaError_t launch(const struct handle *handle, const void *kernel)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_kernels);
    void *counter = handle->memory;
    const dim3 one = {1, 1, 1};
    return cudaLaunchKernel(kernel, one, one, (void *[]){&counter}, 0, handle->stream);
}

cudaError_t handle_compute(const void *handle)
{
    return launch(handle, compute_kernel);
}

cudaError_t handle_convolve(const void *handle)
{
    static struct paid allocated = {.lock = PTHREAD_MUTEX_INITIALIZER};
    return cudaFree(NULL)
               ?: pay_once(&allocated, allocate_until_reset, convolution_allocation())
               ?: launch(handle, convolution_kernel);
}
