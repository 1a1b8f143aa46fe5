/* The processor time of sleeping processes that have each allocated on the same card. With `wake`,
 * each has a thread that does nothing but wake as often as the library's does. */
#include "tests/bench/bench.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] = "idle sleep|wake PROCESSES SECONDS";

enum { ROUND_SECONDS = 2 };

static void *keep_waking(void *unused)
{
    while (sleep(ROUND_SECONDS) == 0)
        continue;
    return unused;
}

/* Returns once the child has allocated. It lives until nobody else has `stay` open for writing. */
static pid_t start_sleeper(const int stay[2], bool wakes)
{
    int ready[2];
    char byte = 0;
    MUST(pipe(ready));
    pid_t child = fork();
    if (child == 0) {
        void *block;
        pthread_t thread;
        close(stay[1]);
        MUST(cudaMalloc(&block, 1 << 20));
        MUST(wakes && pthread_create(&thread, NULL, keep_waking, NULL));
        _exit(write(ready[1], &byte, 1) != 1 || read(stay[0], &byte, 1) != 0);
    }
    close(ready[1]);
    MUST(child < 0 || read(ready[0], &byte, 1) != 1);
    close(ready[0]);
    return child;
}

static double total_ns(const clockid_t *clocks, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += bench_ns(clocks[i]);
    return total;
}

int main(int argc, char **argv)
{
    if (argc != 4 || (strcmp(argv[1], "sleep") != 0 && strcmp(argv[1], "wake") != 0))
        bench_usage(usage);
    size_t count = bench_count(argv[2], usage);
    unsigned seconds = (unsigned)bench_count(argv[3], usage);

    int stay[2];
    clockid_t *clocks = calloc(count, sizeof *clocks);
    MUST(!clocks || pipe(stay));
    for (size_t i = 0; i < count; i++)
        MUST(clock_getcpuclockid(start_sleeper(stay, strcmp(argv[1], "wake") == 0), &clocks[i]));

    /* Until then they are still making way for the last to arrive. */
    sleep(seconds / 4);
    double before = total_ns(clocks, count);
    sleep(seconds);
    bench_print("us_a_second", (total_ns(clocks, count) - before) / 1e3 / seconds);

    free(clocks);
    close(stay[1]);
    for (int status; wait(&status) > 0;)
        MUST(status);
    return 0;
}
