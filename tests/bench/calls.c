/* The cost of calls that the library only passes on: a kernel launch, an unrelated dlsym, and a
 * malloc and free pair that misses the pool. */
#include "tests/bench/bench.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

static const char usage[] = "calls launch|dlsym|miss CALLS ROUNDS";

static const char empty_kernel[] = ".version 6.0\n.target sm_75\n.address_size 64\n"
                                   ".visible .entry empty() { ret; }\n";

static inline void launch(CUfunction kernel)
{
    MUST(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
}

MEASURED static void measured_launches(void *kernel, size_t count)
{
    for (size_t i = 0; i < count; i++)
        launch(kernel);
}

/* Names as Python and libraries look them up; the one with "cu" cannot be dismissed by its start.
 */
MEASURED static void measured_lookups(void *library, size_t count)
{
    static const char *const names[] = {"getpid", "clock_gettime", "pthread_self", "cuserid"};
    for (size_t i = 0; i < count; i++)
        MUST(!dlsym(library, names[i % (sizeof names / sizeof *names)]));
}

MEASURED static void measured_misses(void *unused, size_t count)
{
    (void)unused;
    for (size_t i = 0; i < count; i++) {
        void *block;
        MUST(cudaMalloc(&block, 20 << 20));
        MUST(cudaFree(block));
    }
}

/* In a job that has allocated, so that the library is at work on this card. */
static CUfunction warm_kernel(void)
{
    void *block;
    CUmodule module;
    CUfunction kernel;
    MUST(cudaMalloc(&block, 1));
    MUST(cuModuleLoadData(&module, empty_kernel));
    MUST(cuModuleGetFunction(&kernel, module, "empty"));
    launch(kernel);
    return kernel;
}

static void *sleep_for_ever(void *unused)
{
    pause();
    return unused;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        bench_usage(usage);
    bool launches = strcmp(argv[1], "launch") == 0;
    bool misses = strcmp(argv[1], "miss") == 0;
    if (!launches && !misses && strcmp(argv[1], "dlsym") != 0)
        bench_usage(usage);
    size_t calls = bench_count(argv[2], usage);
    size_t rounds = bench_count(argv[3], usage);

    /* glibc's locks are cheaper until a second thread exists, and the real driver starts several.
     */
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, sleep_for_ever, NULL));

    void *state = launches || misses ? warm_kernel() : dlopen("libc.so.6", RTLD_NOW);
    MUST(!state);
    void (*run)(void *, size_t) = launches ? measured_launches
                                  : misses ? measured_misses
                                           : measured_lookups;
    bench_print("ns", bench_best(CLOCK_THREAD_CPUTIME_ID, rounds, run, state, calls));
    return 0;
}
