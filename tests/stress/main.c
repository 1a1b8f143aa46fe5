/* random-calls: a seeded random CUDA program for two simulated cards. */
#include "tests/fixtures/sim/driver/cusim.h"
#include "tests/stress/host_faults.h"
#include "tests/stress/worker.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "usage: random-calls MODE DIRECTORY [NAME=NUMBER...]\n"
    "\n"
    "  record        write each thread's transcript into DIRECTORY\n"
    "  compare       stop at the first line that differs from it\n"
    "  crowd         want more than the cards have, and compare nothing; insists=1 asks twice\n"
    "  fail-driver   compare, in a new process for each N, with the Nth driver call failing\n"
    "  fail-host     the same with the shim's Nth request for host memory or a thread\n"
    "\n"
    "  seed= calls= threads= rounds= exports= pressure=   the program; the same in both runs\n"
    "  daemon=1                                           and what daemons do; files go in MODE/\n"
    "  first= last= stride=                               which N; every one by default\n"
    "  status=                                            of the driver call that fails\n"
    "  onward=1                                           fail every host request from the Nth";

static char **options;

static uint64_t option(const char *name, uint64_t fallback)
{
    size_t length = strlen(name);
    for (char **word = options; *word; word++)
        if (!strncmp(*word, name, length) && (*word)[length] == '=')
            return strtoull(*word + length + 1, NULL, 10);
    return fallback;
}

/* What a run in a child tells its parent. */
struct outcome {
    uint64_t injected;
    int64_t host_bytes;
};

static void run_with_fault(const char *directory, bool on_host, uint64_t nth,
                           struct outcome *outcome)
{
    enum { HANG_SECONDS = 60 };
    alarm(HANG_SECONDS);
    /* A runtime that meets a fault while it binds stays broken, which is no fault of the shim's. */
    RUNTIME(cudaGetDeviceCount, &(int){0});
    if (nth && on_host) {
        host_faults.first = host_faults.requests + nth;
        host_faults.last = option("onward", 0) ? UINT64_MAX : host_faults.first;
    } else if (nth) {
        cusim_fail(NULL, nth, 1, (CUresult)option("status", CUDA_ERROR_OUT_OF_MEMORY));
    }
    rounds_run(directory, NULL);
    *outcome = (struct outcome){host_faults.injected + driver_faults(), program.host_bytes};
}

static bool succeeds_in_child(const char *directory, bool on_host, uint64_t nth,
                              struct outcome *outcome)
{
    *outcome = (struct outcome){.injected = 1};
    pid_t child = fork();
    if (child == 0) {
        run_with_fault(directory, on_host, nth, outcome);
        exit(EXIT_SUCCESS);
    }
    int status;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child);
    if (WIFSIGNALED(status))
        fprintf(stderr, "%s\n", WTERMSIG(status) == SIGALRM ? "hung" : strsignal(WTERMSIG(status)));
    return status == 0;
}

/* This process never starts the driver, so that its children can. */
static int sweep(const char *directory, bool on_host)
{
    enum { ENOUGH_FAILURES = 10 };
    struct outcome *outcome =
        mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(outcome != MAP_FAILED && &host_faults);
    EXPECT(succeeds_in_child(directory, on_host, 0, outcome));
    program.host_bytes = outcome->host_bytes;
    unsigned runs = 0, failures = 0;
    for (uint64_t nth = option("first", 1); nth <= option("last", UINT64_MAX);
         nth += option("stride", 1), runs++) {
        bool passed = succeeds_in_child(directory, on_host, nth, outcome);
        if (!passed)
            fprintf(stderr, "^ with first=%" PRIu64 " last=%" PRIu64 "\n", nth, nth);
        failures += !passed;
        if (!outcome->injected || failures == ENOUGH_FAILURES)
            break;
    }
    printf("{\"faults\": %u}\n", runs);
    return failures ? JOB_FAILED : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "descriptors"))
        return daemon_count_descriptors();
    if (argc < 3)
        job_stop(JOB_MISUSED, "%s", usage);
    const char *mode = argv[1], *directory = argv[2];
    options = argv + 3;
    program.seed = option("seed", 1);
    program.calls = option("calls", 0);
    program.workers = (int)option("threads", 1);
    program.rounds = (int)option("rounds", 1);
    program.exports = option("exports", 1);
    program.pressure = option("pressure", 0);
    program.daemon = option("daemon", 0);
    program.insists = option("insists", 0);
    program.mode = !strcmp(mode, "record") ? RECORD : !strcmp(mode, "crowd") ? CROWD : COMPARE;
    EXPECT(program.workers > 0 && program.workers <= MAX_WORKERS && program.rounds > 0);
    if (!strcmp(mode, "fail-driver") || !strcmp(mode, "fail-host"))
        return sweep(directory, !strcmp(mode, "fail-host"));
    if (program.mode == COMPARE && strcmp(mode, "compare") != 0)
        job_stop(JOB_MISUSED, "%s", usage);
    static char absolute[PATH_MAX];
    EXPECT(realpath(directory, absolute));
    if (program.daemon)
        daemon_start(mode);
    RUNTIME(cudaGetDeviceCount, &(int){0});
    rounds_run(absolute, stdout);
    if (program.daemon)
        daemon_end();
    return EXIT_SUCCESS;
}
