/* What the benchmark programs share. Each prints its results as lines of "name<TAB>number". */
#pragma once

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* For calls that answer 0 on success, as those of the runtime, the driver and pthreads do. */
#define MUST(call) bench_must((int)(call), #call)

/* callgrind counts instructions inside functions named measured_*, so they must stay functions. */
#define MEASURED __attribute__((noinline))

static inline void bench_must(int status, const char *call)
{
    if (status == 0)
        return;
    fprintf(stderr, "%s failed with %d\n", call, status);
    exit(EXIT_FAILURE);
}

static inline void bench_usage(const char *usage)
{
    fprintf(stderr, "usage: %s\n", usage);
    exit(2);
}

static inline size_t bench_count(const char *text, const char *usage)
{
    char *end;
    long count = strtol(text, &end, 10);
    if (count <= 0 || *end)
        bench_usage(usage);
    return (size_t)count;
}

static inline double bench_ns(clockid_t clock)
{
    struct timespec now;
    MUST(clock_gettime(clock, &now));
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/*
 * Nanoseconds for each of the `count` operations that `run` does, in the best of `rounds`: the
 * machine's other work can only add time.
 */
static inline double bench_best(clockid_t clock, size_t rounds, void (*run)(void *, size_t),
                                void *state, size_t count)
{
    double best = 0;
    for (size_t round = 0; round < rounds; round++) {
        double start = bench_ns(clock);
        run(state, count);
        double took = bench_ns(clock) - start;
        if (round == 0 || took < best)
            best = took;
    }
    return best / (double)count;
}

static inline void bench_print(const char *name, double value)
{
    printf("%s\t%.3f\n", name, value);
}
