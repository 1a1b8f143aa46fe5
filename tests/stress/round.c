/* A round makes the contexts, runs the threads, resets both cards, and expects every byte back. */
#include "tests/fixtures/jobs/common/kernels.h"
#include "tests/fixtures/sim/driver/cusim.h"
#include "tests/stress/host_faults.h"
#include "tests/stress/worker.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

static struct worker workers[MAX_WORKERS];
static bool last_round;

/* Of every four threads, two share a context, one is on the other card and one makes its own. */
static bool has_own_context(const struct worker *worker)
{
    return worker->index % 4 == 3;
}

static void prepare(struct worker *worker)
{
    worker->device = worker->index % 4 == 2;
    worker->context = program.primaries[worker->device];
    if (has_own_context(worker))
        MUST(worker, cuCtxCreate, &worker->context, NULL, 0, worker->device);
    else
        MUST(worker, cuCtxPushCurrent, worker->context);
    CUmodule module;
    MUST(worker, cuStreamCreate, &worker->stream, CU_STREAM_NON_BLOCKING);
    MUST(worker, cuStreamCreate, &worker->side, CU_STREAM_NON_BLOCKING);
    MUST(worker, cuModuleLoadData, &module, KERNELS_PTX);
    MUST(worker, cuModuleGetFunction, &worker->fill, module, "fill");
    MUST(worker, cuModuleGetFunction, &worker->increment, module, "increment");
    MUST(worker, cuCtxPopCurrent, &(CUcontext){NULL});
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    CUcontext context;
    MUST(worker, cuCtxPushCurrent, worker->context);
    if (program.mode == CROWD)
        crowded_run(worker);
    else
        steps_run(worker, last_round);
    MUST(worker, cuCtxPopCurrent, &context);
    EXPECT(context == worker->context);
    MUST(worker, cuCtxGetCurrent, &context);
    EXPECT(!context);
    return NULL;
}

static void end_contexts(struct worker *first, int round)
{
    program.passing = 0;
    for (struct worker *worker = workers; worker < workers + program.workers; worker++)
        if (has_own_context(worker))
            MUST(worker, cuCtxDestroy, worker->context);
    for (CUdevice device = 0; device < (int)COUNT(program.primaries); device++) {
        /* The runtimes inside the libraries keep references, so only a reset is sure to end it. */
        if (round % 2)
            MUST(first, cuDevicePrimaryCtxRelease, device);
        MUST(first, cuDevicePrimaryCtxReset, device);
        if (round % 2 == 0)
            MUST(first, cuDevicePrimaryCtxRelease, device);
        if (cusim_process_bytes(device))
            job_stop(JOB_FAILED, "%zu bytes are left on card %d after a reset",
                     cusim_process_bytes(device), device);
    }
    EXPECT(cusim_stats().blocks == 0 && cusim_stats().violations == 0);
}

/* Polls, because the shim's thread may be in the middle of writing a report. */
static void expect_no_host_leak(void)
{
    enum { PATIENCE_SECONDS = 20 };
    if (!&host_faults)
        return;
    if (!program.host_bytes)
        program.host_bytes = host_faults.bytes;
    for (double end = job_seconds() + PATIENCE_SECONDS; host_faults.bytes > program.host_bytes;) {
        if (job_seconds() > end)
            job_stop(JOB_FAILED, "%" PRId64 " bytes have leaked on the host",
                     host_faults.bytes - program.host_bytes);
        job_sleep_ms(10);
    }
}

static void run_round(int round)
{
    last_round = round == program.rounds - 1;
    for (CUdevice device = 0; device < (int)COUNT(program.primaries); device++)
        MUST(workers, cuDevicePrimaryCtxRetain, &program.primaries[device], device);
    pthread_t threads[MAX_WORKERS];
    int count = program.workers;
    for (int i = 0; i < count; i++) {
        workers[i].last_call = program.calls / count * (round + 1) / program.rounds;
        prepare(&workers[i]);
    }
    for (int i = 0; i < count; i++)
        threads[i] = job_thread(work, &workers[i]);
    for (int i = 0; i < count; i++)
        job_join(threads[i]);
    end_contexts(workers, round);
    expect_no_host_leak();
}

static FILE *open_transcript(const char *directory, int index)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/thread-%d.txt", directory, index);
    FILE *file = fopen(path, program.mode == COMPARE ? "re" : "we");
    if (!file)
        job_stop(JOB_MISUSED, "cannot open %s: %m", path);
    if (!program.daemon)
        return file;
    FILE *safe = daemon_keep_safe(fileno(file), program.mode == COMPARE ? "r" : "w");
    fclose(file);
    return safe;
}

void rounds_run(const char *directory, FILE *figures)
{
    for (int i = 0; i < program.workers; i++)
        workers[i] = (struct worker){.index = i,
                                     .random = program.seed * MAX_WORKERS + i,
                                     .transcript = open_transcript(directory, i)};
    for (int round = 0; round < program.rounds; round++) {
        run_round(round);
        uint64_t calls = 0;
        for (int i = 0; i < program.workers; i++)
            calls += workers[i].calls;
        if (figures)
            fprintf(figures, "{\"calls\": %" PRIu64 ", \"host_bytes\": %" PRId64 "}\n", calls,
                    program.host_bytes);
    }
    for (struct worker *worker = workers; worker < workers + program.workers; worker++) {
        worker_note(worker, "end", 0);
        EXPECT(fclose(worker->transcript) == 0);
        free(worker->expected);
    }
}
