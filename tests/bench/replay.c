/*
 * Replays allocations from stdin, and asks the simulator what they cost. A line is one of
 *
 *     a ID SIZE   allocate        p MILLISECONDS   pause, as the job would while it computes
 *     f ID        free            w                warm: the figures start here
 */
#include "tests/bench/bench.h"
#include "tests/fixtures/sim/driver/cusim.h"

#include <unistd.h>

static const char usage[] = "replay IDS < EVENTS";

struct figures {
    size_t requests;
    size_t peak_held; /* by the process, beyond its context */
    uint64_t driver_calls_before;
};

int main(int argc, char **argv)
{
    if (argc != 2)
        bench_usage(usage);
    size_t ids = bench_count(argv[1], usage);
    void **blocks = calloc(ids, sizeof *blocks);
    MUST(!blocks);
    MUST(cudaFree(NULL));
    size_t context = cusim_process_bytes(0);
    struct figures figures = {0};

    for (char line[64]; fgets(line, sizeof line, stdin);) {
        char *rest;
        size_t number = strtoul(line + 1, &rest, 10);
        if (line[0] == 'a' && number < ids) {
            MUST(cudaMalloc(&blocks[number], strtoul(rest, NULL, 10)));
            figures.requests++;
            size_t held = cusim_process_bytes(0) - context;
            if (held > figures.peak_held)
                figures.peak_held = held;
        } else if (line[0] == 'f' && number < ids) {
            MUST(cudaFree(blocks[number]));
        } else if (line[0] == 'p') {
            usleep((useconds_t)number * 1000);
        } else if (line[0] == 'w') {
            figures = (struct figures){.driver_calls_before = cusim_calls("cuMemAlloc")};
        } else {
            bench_usage(usage);
        }
    }
    bench_print("requests", (double)figures.requests);
    bench_print("driver_calls", (double)(cusim_calls("cuMemAlloc") - figures.driver_calls_before));
    bench_print("peak_held", (double)figures.peak_held);
    free(blocks);
    return 0;
}
