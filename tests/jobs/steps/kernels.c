/* Steps for the driver calls that need memory of their own: loads, launches, graphs, streams. */
#include "tests/jobs/common/kernels.h"

#include "tests/jobs/common/work.h"
#include "tests/jobs/steps/steps.h"

#include <string.h>

/* cuda.h declares these only to a program built for per-thread default streams. */
extern __typeof__(cuLaunchKernel) cuLaunchKernel_ptsz;
extern __typeof__(cuLaunchKernelEx) cuLaunchKernelEx_ptsz;
extern __typeof__(cuLaunchCooperativeKernel) cuLaunchCooperativeKernel_ptsz;

static const char PER_THREAD[] = "_ptsz";

/* A CUDA version. The toolkit's own may be newer than the driver knows. */
enum { HAS_EVERY_FORM = 11080 };

static CUfunction hungry;
static CUgraph graph;
static bool by_proc_address;

/* The kernels count their runs here. */
static uint32_t *counter(void)
{
    return steps.scratch;
}

static void expect_one_run(void)
{
    DRIVER(cuCtxSynchronize);
    if (*counter() != 1)
        job_stop(JOB_FAILED, "the kernel ran %u times", *counter());
}

static void load_hungry(const char *size)
{
    hungry = work_load_hungry(steps_size(size));
}

static void use_proc_address(const char *unused)
{
    (void)unused;
    by_proc_address = true;
}

static bool is_form_of(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 &&
           (!entry[length] || strcmp(entry + length, PER_THREAD) == 0);
}

#define FORM(name, per_thread)                                                                \
    (by_proc_address ? (__typeof__(&name))job_proc_address(#name, HAS_EVERY_FORM, per_thread) \
     : (per_thread)  ? API(name##_ptsz)                                                       \
                     : API(name))

static CUresult launch_by_driver(const char *entry, void **arguments)
{
    bool per_thread = strstr(entry, PER_THREAD) != NULL;
    if (is_form_of(entry, "cuLaunchKernel"))
        return FORM(cuLaunchKernel, per_thread)(hungry, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
    if (is_form_of(entry, "cuLaunchCooperativeKernel"))
        return FORM(cuLaunchCooperativeKernel, per_thread)(hungry, 1, 1, 1, 1, 1, 1, 0, NULL,
                                                           arguments);
    if (is_form_of(entry, "cuLaunchKernelEx")) {
        CUlaunchConfig one_thread = {0};
        one_thread.gridDimX = one_thread.gridDimY = one_thread.gridDimZ = 1;
        one_thread.blockDimX = one_thread.blockDimY = one_thread.blockDimZ = 1;
        return FORM(cuLaunchKernelEx, per_thread)(&one_thread, hungry, arguments, NULL);
    }
    job_stop(JOB_MISUSED, "\"%s\" is not a way to launch", entry);
}

static void launch_by_runtime(void **arguments)
{
    int version = 0;
    RUNTIME(cudaRuntimeGetVersion, &version);
    if (version < 12080)
        job_stop(JOB_SKIPPED, "this runtime may not launch a kernel that the driver loaded");
    dim3 one = {1, 1, 1};
    RUNTIME(cudaLaunchKernel, hungry, one, one, arguments, 0, NULL);
    RUNTIME(cudaGetLastError);
}

static void launch(const char *entry)
{
    EXPECT(hungry);
    void *arguments[] = {&steps.scratch};
    *counter() = 0;
    if (*entry)
        job_check_driver(entry, launch_by_driver(entry, arguments));
    else
        launch_by_runtime(arguments);
    expect_one_run();
}

static void run_once(CUfunction increment)
{
    *counter() = 0;
    work_increment(&(struct work){.increment = increment}, NULL, counter());
    expect_one_run();
}

/* A real driver may put a load off until the array is asked for, so both steps ask. */
static void load_module(const char *size)
{
    char ptx[KERNELS_TEXT_SIZE];
    CUmodule module = NULL;
    CUfunction increment = NULL;
    CUdeviceptr ballast = 0;
    DRIVER(cuModuleLoadData, &module, kernels_heavy(ptx, steps_size(size)));
    DRIVER(cuModuleGetGlobal, &ballast, NULL, module, "ballast");
    DRIVER(cuModuleGetFunction, &increment, module, "increment");
    run_once(increment);
}

static void load_library(const char *size)
{
#if CUDA_VERSION >= 12000
    char ptx[KERNELS_TEXT_SIZE];
    CUlibrary library = NULL;
    CUkernel kernel = NULL;
    CUfunction increment = NULL;
    CUdeviceptr ballast = 0;
    DRIVER(cuLibraryLoadData, &library, kernels_heavy(ptx, steps_size(size)), NULL, NULL, 0, NULL,
           NULL, 0);
    DRIVER(cuLibraryGetKernel, &kernel, library, "increment");
    DRIVER(cuKernelGetFunction, &increment, kernel);
    DRIVER(cuLibraryGetGlobal, &ballast, NULL, library, "ballast");
    run_once(increment);
#else
    job_stop(JOB_SKIPPED, "loading a library of %s needs CUDA 12", size);
#endif
}

static void capture(const char *unused)
{
    (void)unused;
    struct work work = work_prepare();
    CUstream stream = work_stream();
    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    work_increment(&work, stream, counter());
    DRIVER(cuStreamEndCapture, stream, &graph);
}

static void instantiate(const char *unused)
{
    (void)unused;
    EXPECT(graph);
    CUgraphExec executable = NULL;
    *counter() = 0;
    DRIVER(cuGraphInstantiateWithFlags, &executable, graph, 0);
    DRIVER(cuGraphLaunch, executable, NULL);
    expect_one_run();
}

static void make_stream(const char *unused)
{
    (void)unused;
    work_stream();
}

static void make_event(const char *unused)
{
    (void)unused;
    CUevent event = NULL;
    DRIVER(cuEventCreate, &event, CU_EVENT_DEFAULT);
}

const struct step steps_kernels[] = {
    {"kernel=SIZE", load_hungry, STEP_ON_CARD, "load a kernel whose first launch needs SIZE"},
    {"launch[=ENTRY]", launch, STEP_ON_CARD,
     "launch it by cudaLaunchKernel, or by cuLaunchKernel, cuLaunchKernelEx,\n"
     "                     cuLaunchCooperativeKernel or their _ptsz forms; it must run once"},
    {"proc-address", use_proc_address, STEP_ANYWHERE, "find ENTRY by cuGetProcAddress"},
    {"module=SIZE", load_module, STEP_ON_CARD, "load and use a module that needs SIZE"},
    {"library=SIZE", load_library, STEP_ON_CARD, "the same by cuLibraryLoadData"},
    {"capture", capture, STEP_ON_CARD, "capture a graph of one kernel"},
    {"instantiate", instantiate, STEP_ON_CARD, "instantiate that graph and run it"},
    {"stream", make_stream, STEP_ON_CARD, "cuStreamCreate"},
    {"event", make_event, STEP_ON_CARD, "cuEventCreate"},
    {0},
};
