#include "tests/stress/worker.h"

#include "tests/fixtures/sim/driver/cusim.h"

#include <inttypes.h>
#include <string.h>

struct program program;

uint64_t worker_random(struct worker *worker, uint64_t bound)
{
    /* Knuth's 64-bit linear congruential generator; its high bits are the good ones. */
    worker->random = worker->random * 6364136223846793005U + 1442695040888963407U;
    return (worker->random >> 32) % bound;
}

uint64_t worker_note(struct worker *worker, const char *what, uint64_t value)
{
    if (program.mode == CROWD)
        return value;
    char line[128];
    snprintf(line, sizeof line, "%s %" PRIu64 "\n", what, value);
    worker->lines++;
    if (program.mode == RECORD) {
        fputs(line, worker->transcript);
        return value;
    }
    bool ended = getline(&worker->expected, &worker->expected_size, worker->transcript) < 0;
    if (ended || strcmp(line, worker->expected) != 0)
        job_stop(JOB_FAILED, "thread %d differs at line %" PRIu64 "\n  now:      %s  recorded: %s",
                 worker->index, worker->lines, line, ended ? "nothing" : worker->expected);
    return value;
}

uint64_t driver_faults(void)
{
    return cusim_stats().injected;
}
