#include "tests/jobs/common/work.h"

#include "tests/jobs/common/card.h"
#include "tests/jobs/common/kernels.h"

#include <stdatomic.h>
#include <string.h>

void *work_pinned(size_t size)
{
    void *memory = NULL;
    DRIVER(cuMemHostAlloc, &memory, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP);
    memset(memory, 0, size);
    return memory;
}

CUstream work_stream(void)
{
    CUstream stream = NULL;
    DRIVER(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    return stream;
}

static CUfunction function_of(CUmodule module, const char *name)
{
    CUfunction kernel = NULL;
    DRIVER(cuModuleGetFunction, &kernel, module, name);
    return kernel;
}

static CUmodule module_of(const char *ptx)
{
    CUmodule module = NULL;
    DRIVER(cuModuleLoadData, &module, ptx);
    return module;
}

CUfunction work_load(const char *ptx, const char *name)
{
    return function_of(module_of(ptx), name);
}

CUfunction work_load_hungry(size_t size)
{
    char ptx[KERNELS_TEXT_SIZE];
    size_t threads = card_resident_threads();
    size_t stack = 0; /* each thread has this much already */
    DRIVER(cuCtxGetLimit, &stack, CU_LIMIT_STACK_SIZE);
    return work_load(kernels_hungry(ptx, size + stack * threads, threads), "hungry");
}

CUresult work_try_launch(CUfunction kernel, CUstream stream, void **arguments)
{
    return API(cuLaunchKernel)(kernel, 1, 1, 1, 1, 1, 1, 0, stream, arguments, NULL);
}

static void launch(CUfunction kernel, CUstream stream, void **arguments)
{
    job_check_driver("cuLaunchKernel", work_try_launch(kernel, stream, arguments));
}

struct work work_prepare(void)
{
    CUmodule module = module_of(KERNELS_PTX);
    return (struct work){.increment = function_of(module, "increment"),
                         .fill = function_of(module, "fill"),
                         .wait_for = function_of(module, "wait_for")};
}

void work_increment(const struct work *work, CUstream stream, void *counter)
{
    launch(work->increment, stream, (void *[]){&counter});
}

void work_write_late(const struct work *work, CUstream stream, void *word, uint32_t value,
                     uint32_t ms)
{
    uint64_t count = 1;
    launch(work->fill, stream, (void *[]){&word, &count, &value, &ms});
}

static void *give_way_in_the_end(void *argument)
{
    enum { PATIENCE_MS = 20000, STEP_MS = 10 };
    _Atomic uint32_t *open = argument;
    for (int waited = 0; waited < PATIENCE_MS && !*open; waited += STEP_MS)
        job_sleep_ms(STEP_MS);
    *open = 1;
    return NULL;
}

struct gate work_close_gate(const struct work *work, CUstream stream)
{
    void *open = work_pinned(sizeof(uint32_t));
    launch(work->wait_for, stream, (void *[]){&open});
    return (struct gate){open, job_thread(give_way_in_the_end, open)};
}

bool work_open_gate(struct gate gate)
{
    bool held = !atomic_exchange(gate.open, 1);
    job_join(gate.watchdog);
    return held;
}

uint32_t work_read(const void *word)
{
    uint32_t value = 0;
    DRIVER(cuCtxSynchronize);
    DRIVER(cuMemcpyDtoH, &value, job_address(word), sizeof value);
    return value;
}
