/* The processor time to run /bin/true with each library preloaded. They take turns, to share any
 * noise. */
#include "tests/bench/bench.h"

#include <limits.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

static const char usage[] = "start RUNS LIBRARY BASELINE_LIBRARY";

static double run_true(const char *library)
{
    char preload[PATH_MAX];
    snprintf(preload, sizeof preload, "LD_PRELOAD=%s", library);
    char *environment[] = {preload, NULL};
    char *command[] = {"/bin/true", NULL};

    pid_t child;
    int status;
    struct rusage used;
    MUST(posix_spawn(&child, command[0], NULL, NULL, command, environment));
    MUST(wait4(child, &status, 0, &used) != child || status);
    timeradd(&used.ru_utime, &used.ru_stime, &used.ru_utime);
    return (double)used.ru_utime.tv_sec * 1e9 + (double)used.ru_utime.tv_usec * 1e3;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The least would be luck, and the median would count caches that others have emptied. */
static double first_decile(double *times, size_t count)
{
    qsort(times, count, sizeof *times, compare);
    return times[count / 10];
}

int main(int argc, char **argv)
{
    if (argc != 4)
        bench_usage(usage);
    size_t runs = bench_count(argv[1], usage);
    double *times = calloc(2 * runs, sizeof *times);
    MUST(!times);
    for (size_t i = 0; i < runs; i++) {
        times[i] = run_true(argv[2]);
        times[runs + i] = run_true(argv[3]);
    }
    bench_print("ns", first_decile(times, runs));
    bench_print("baseline_ns", first_decile(times + runs, runs));
    free(times);
    return 0;
}
