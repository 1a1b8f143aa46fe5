/* What the design assumes of calls that meet a full card. */
#include "tests/fixtures/jobs/common/card.h"
#include "tests/fixtures/jobs/common/kernels.h"
#include "tests/fixtures/jobs/common/libraries.h"
#include "tests/fixtures/jobs/common/memory.h"
#include "tests/fixtures/jobs/common/scenario.h"
#include "tests/fixtures/jobs/common/work.h"

#define BLOCK (256 * MIB)

/* Fills the card, all but a block that is returned for the caller to free. */
static void *fill_with_a_way_out(void)
{
    void *way_out = memory_get(2 * BLOCK);
    memory_fill(memory_way_named("malloc"), MEMORY_CRUMB);
    return way_out;
}

SCENARIO(failed_launch_can_be_repeated, "a launch that failed for memory then runs exactly once")
{
    card_use(0);
    uint32_t *counter = work_pinned(sizeof *counter);
    CUfunction hungry = work_load_hungry(BLOCK + BLOCK / 2);
    void *way_out = fill_with_a_way_out();
    EXPECT(work_try_launch(hungry, NULL, (void *[]){&counter}) == CUDA_ERROR_OUT_OF_MEMORY);
    RUNTIME(cudaFree, way_out);
    EXPECT(work_try_launch(hungry, NULL, (void *[]){&counter}) == CUDA_SUCCESS);
    DRIVER(cuCtxSynchronize);
    EXPECT(*counter == 1);
}

SCENARIO(failed_load_can_be_repeated, "a module load that failed for memory can be repeated")
{
    char ptx[KERNELS_TEXT_SIZE];
    CUmodule module = NULL;
    CUdeviceptr ballast = 0;
    struct work work = {0};
    card_use(0);
    uint32_t *counter = work_pinned(sizeof *counter);
    void *way_out = fill_with_a_way_out();

    /* With lazy loading it may be the getter that fails, and then that is what is repeated. */
    bool loaded = DRIVER_GRANTS(cuModuleLoadData, &module, kernels_heavy(ptx, BLOCK));
    EXPECT(!loaded || !DRIVER_GRANTS(cuModuleGetGlobal, &ballast, NULL, module, "ballast"));
    scenario_remark("the %s failed", loaded ? "getter" : "load");
    RUNTIME(cudaFree, way_out);
    if (!loaded)
        DRIVER(cuModuleLoadData, &module, ptx);
    DRIVER(cuModuleGetGlobal, &ballast, NULL, module, "ballast");
    DRIVER(cuModuleGetFunction, &work.increment, module, "increment");
    work_increment(&work, NULL, counter);
    DRIVER(cuCtxSynchronize);
    EXPECT(*counter == 1);
}

/* Calls that the shim does not hook. Each is prepared while the card has room. */
struct unhooked {
    const char *name;
    void (*prepare)(void);
    CUresult (*call)(void);
};

static struct {
    CUfunction kernel;
    CUgraphExec graph;
    uint32_t *graph_runs;
    CUdeviceptr mapping;
} prepared;

/* A kernel of a library, as the runtime has them: it is loaded into a context at its first use. */
static void prepare_kernel(void)
{
    int version = 0;
    DRIVER(cuDriverGetVersion, &version);
    if (CUDA_VERSION < 12040 || version < 12040)
        job_stop(JOB_SKIPPED, "asking about a kernel that is not loaded needs CUDA 12.4");
#if CUDA_VERSION >= 12040
    static char ptx[KERNELS_TEXT_SIZE];
    CUlibrary library = NULL;
    CUkernel kernel = NULL;
    DRIVER(cuLibraryLoadData, &library, kernels_heavy(ptx, BLOCK / 8), NULL, NULL, 0, NULL, NULL,
           0);
    DRIVER(cuLibraryGetKernel, &kernel, library, "increment");
    prepared.kernel = (CUfunction)kernel;
#endif
}

static CUresult ask_occupancy(void)
{
    int blocks = 0;
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, prepared.kernel, 128, 0);
}

static void prepare_graph(void)
{
    struct work work = work_prepare();
    CUstream stream = work_stream();
    CUgraph graph = NULL;
    prepared.graph_runs = work_pinned(sizeof *prepared.graph_runs);
    DRIVER(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    work_increment(&work, stream, prepared.graph_runs);
    DRIVER(cuStreamEndCapture, stream, &graph);
    DRIVER(cuGraphInstantiateWithFlags, &prepared.graph, graph, 0);
}

static CUresult launch_graph(void)
{
    CUresult status = cuGraphLaunch(prepared.graph, NULL);
    DRIVER(cuCtxSynchronize);
    EXPECT(*prepared.graph_runs == (status == CUDA_SUCCESS));
    return status;
}

static void prepare_mapping(void)
{
    CUmemAllocationProp properties = memory_on_card();
    CUmemGenericAllocationHandle handle = 0;
    DRIVER(cuMemCreate, &handle, BLOCK, &properties, 0);
    DRIVER(cuMemAddressReserve, &prepared.mapping, BLOCK, 0, 0, 0);
    DRIVER(cuMemMap, prepared.mapping, BLOCK, 0, handle, 0);
}

static CUresult grant_access(void)
{
    CUmemAccessDesc access = {memory_on_card().location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return cuMemSetAccess(prepared.mapping, BLOCK, &access, 1);
}

static void prepare_nothing(void)
{
}

/* The card's page tables have to cover it. */
static CUresult pin_host_memory(void)
{
    void *pinned = NULL;
    return cuMemHostAlloc(&pinned, BLOCK, CU_MEMHOSTALLOC_DEVICEMAP);
}

static const struct unhooked OCCUPANCY = {"an occupancy query", prepare_kernel, ask_occupancy},
                             GRAPH = {"cuGraphLaunch", prepare_graph, launch_graph},
                             ACCESS = {"cuMemSetAccess", prepare_mapping, grant_access},
                             PINNING = {"cuMemHostAlloc", prepare_nothing, pin_host_memory};

/* Either answer is a finding. Any other error fails, as does a refusal that room does not cure. */
static void find_whether_it_needs_room(const struct unhooked *unhooked)
{
    card_use(0);
    unhooked->prepare();
    void *way_out = fill_with_a_way_out();
    if (job_driver_grants(unhooked->name, unhooked->call())) {
        scenario_remark("needs no room");
        return;
    }
    RUNTIME(cudaFree, way_out);
    job_check_driver(unhooked->name, unhooked->call());
    scenario_remark("runs out of memory, and succeeds once there is room");
}

SCENARIO(occupancy_on_a_full_card, "says whether an occupancy query needs room")
{
    find_whether_it_needs_room(&OCCUPANCY);
}

SCENARIO(graph_launch_on_a_full_card, "says whether a graph's first launch needs room")
{
    find_whether_it_needs_room(&GRAPH);
}

SCENARIO(access_on_a_full_card, "says whether cuMemSetAccess needs room")
{
    find_whether_it_needs_room(&ACCESS);
}

SCENARIO(pinning_on_a_full_card, "says whether pinning host memory needs room")
{
    find_whether_it_needs_room(&PINNING);
}

SCENARIO(unhooked_calls_find_room, "those calls succeed after the job has taken all that it can")
{
    const struct unhooked *const all[] = {&OCCUPANCY, &GRAPH, &ACCESS, &PINNING};
    card_use(0);
    for (size_t i = 0; i < COUNT(all); i++)
        all[i]->prepare();
    memory_fill(memory_way_named("malloc"), MEMORY_CRUMB);
    for (size_t i = 0; i < COUNT(all); i++)
        job_check_driver(all[i]->name, all[i]->call());
}

/* Returns the handle that the second call made. Every library's status for success is 0. */
static void *construct_again(const char *constructor)
{
    int (*construct)(void **) = job_look_up(constructor);
    void *handle = NULL;
    void *way_out = fill_with_a_way_out();
    int first = construct(&handle);
    if (first == 0)
        job_stop(JOB_SKIPPED, "%s succeeds on a full card", constructor);
    RUNTIME(cudaFree, way_out);
    int second = construct(&handle);
    if (second != 0)
        job_stop(JOB_FAILED, "%s failed again: status %d, then %d", constructor, first, second);
    scenario_remark("status %d at first", first);
    return handle;
}

/* The way out may be too small for the handle's kernels as well, so these keep another block. */
SCENARIO(failed_dnn_handle_can_be_repeated, "cudnnCreate fails for memory, then makes a handle")
{
    card_use(0);
    void *scratch = work_pinned(LIBRARIES_SCRATCH);
    void *for_kernels = memory_get(card_shown().free / 4);
    cudnnHandle_t handle = construct_again("cudnnCreate");
    RUNTIME(cudaFree, for_kernels);
    libraries_convolve(handle, scratch);
    EXPECT(LATE(cudnnDestroy)(handle) == 0);
}

SCENARIO(failed_blas_handle_can_be_repeated, "cublasCreate fails for memory, then makes a handle")
{
    card_use(0);
    void *scratch = work_pinned(LIBRARIES_SCRATCH);
    void *for_kernels = memory_get(card_shown().free / 4);
    cublasHandle_t handle = construct_again("cublasCreate_v2");
    RUNTIME(cudaFree, for_kernels);
    libraries_multiply(handle, scratch);
    EXPECT(LATE(cublasDestroy_v2)(handle) == 0);
}

SCENARIO(failed_solver_handle_can_be_repeated, "so does cusolverDnCreate, which calls cublasCreate")
{
    card_use(0);
    EXPECT(LATE(cusolverDnDestroy)(construct_again("cusolverDnCreate")) == 0);
}
