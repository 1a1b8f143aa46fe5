/*
 * What the simulator cannot show: microseconds on a real card for a malloc and free pair, with the
 * device idle and with work pending, and for the bare wait that a pooled free includes.
 */
#include "tests/bench/allocators/allocator.h"
#include "tests/bench/bench.h"

enum { ROUNDS = 5, PAIRS = 100 };

#define MIB ((size_t)1 << 20)
#define LARGEST (64 * MIB)

static void idle_pairs(void *size, size_t count)
{
    size_t bytes = *(size_t *)size;
    for (size_t i = 0; i < count; i++)
        allocator_free(allocator_alloc(bytes), bytes);
}

/* An allocator whose free does not wait lets the host run ahead, but pays at the end. */
static void busy_pairs(void *size, size_t count)
{
    size_t bytes = *(size_t *)size;
    for (size_t i = 0; i < count; i++) {
        void *block = allocator_alloc(bytes);
        MUST(cudaMemsetAsync(block, 0, bytes, NULL));
        allocator_free(block, bytes);
    }
    MUST(cudaDeviceSynchronize());
}

static void waits(void *unused, size_t count)
{
    (void)unused;
    for (size_t i = 0; i < count; i++)
        MUST(cudaDeviceSynchronize());
}

static void report(const char *name, void (*run)(void *, size_t), size_t size)
{
    bench_print(name, bench_best(CLOCK_MONOTONIC, ROUNDS, run, &size, PAIRS) / 1000);
}

int main(void)
{
    MUST(cudaFree(NULL));
    allocator_start(2 * LARGEST);
    report("pair of 4 KiB", idle_pairs, 4096);
    report("pair of 2 MiB", idle_pairs, 2 * MIB);
    report("pair of 64 MiB", idle_pairs, LARGEST);
    report("pair of 2 MiB around a memset", busy_pairs, 2 * MIB);
    report("idle synchronise", waits, 0);
    return 0;
}
