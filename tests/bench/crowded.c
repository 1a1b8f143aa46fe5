/* Takes and gives back every kind of memory on card 0, while card 1 holds much of each kind. */
#include "tests/bench/bench.h"

#include <cuda.h>

static const char usage[] = "crowded HELD_ELSEWHERE CALLS";

enum { PAGE = 2 << 20 };

struct memory {
    void *plain, *pitched, *ordered;
    CUdeviceptr mapped;
};

static struct memory take(int card)
{
    struct memory memory;
    size_t pitch;
    MUST(cudaMalloc(&memory.plain, 4096));
    MUST(cudaMallocPitch(&memory.pitched, &pitch, 512, 8));
    MUST(cudaMallocAsync(&memory.ordered, 4096, NULL));

    CUmemGenericAllocationHandle handle;
    CUmemAllocationProp where = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, card}};
    MUST(cuMemAddressReserve(&memory.mapped, PAGE, 0, 0, 0));
    MUST(cuMemCreate(&handle, PAGE, &where, 0));
    MUST(cuMemMap(memory.mapped, PAGE, 0, handle, 0));
    MUST(cuMemRelease(handle));
    return memory;
}

static void use(size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct memory memory = take(0);
        size_t free, total;
        CUdeviceptr base;
        MUST(cudaMemGetInfo(&free, &total));
        MUST(cuMemGetAddressRange(&base, &total, (CUdeviceptr)memory.plain + 1));
        MUST(cuMemUnmap(memory.mapped, PAGE));
        MUST(cuMemAddressFree(memory.mapped, PAGE));
        MUST(cudaFreeAsync(memory.ordered, NULL));
        MUST(cudaFree(memory.pitched));
        MUST(cudaFree(memory.plain));
    }
}

MEASURED static void measured_use(size_t count)
{
    use(count);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        bench_usage(usage);
    MUST(cudaSetDevice(1));
    for (size_t held = bench_count(argv[1], usage); held > 0; held--)
        take(1);

    /* The reserve goes to the card that has most, and that must be the same one in every run. */
    void *ballast;
    MUST(cudaSetDevice(0));
    MUST(cudaMalloc(&ballast, (size_t)32 << 30));
    use(4);
    measured_use(bench_count(argv[2], usage));
    return 0;
}
