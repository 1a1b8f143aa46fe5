/* What daemons and launchers do between CUDA calls. Each leaves the process changed, and a trace in
 * the transcript or in the job's own files. The caller keeps the other threads still. */
#include "tests/fixtures/sim/libs/api.h"
#include "tests/stress/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* The program's own transcripts and output are here and above, where nothing is closed. */
    SAFE_FROM = 256,
    SAFE_COUNT = 64,
    STANDARD = 3,
    /* The job uses numbers below this, where the shim might have some. */
    USED_BELOW = 80,
    FIRST_STATUS = 10,
};

static char *home;
static char **first_environment;
/* Which descriptors lead to files of the job's. Only one thread's choices change anything here, so
 * that the files are the same however the threads take turns. */
static bool is_open[USED_BELOW];
static unsigned files_made;

static void close_range_of(int first, int end)
{
    for (int fd = first; fd < end; fd++) {
        close(fd);
        if (fd < USED_BELOW)
            is_open[fd] = false;
    }
}

FILE *daemon_keep_safe(int fd, const char *mode)
{
    FILE *file = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, SAFE_FROM), mode);
    EXPECT(file && fileno(file) < SAFE_FROM + SAFE_COUNT);
    return file;
}

/* Calls that take the shim's slow paths: it measures, publishes, reports and logs. */
static void use_card(int statuses[static 4], size_t size)
{
    CUdeviceptr block = 0;
    cudnnHandle_t handle;
    statuses[0] = cuMemAlloc(&block, size);
    statuses[1] = cuMemGetInfo(&size, NULL);
    statuses[2] = cuMemFree(block);
    statuses[3] = cudnnCreate(&handle) || cudnnDestroy(handle);
}

static void use_card_and_note(struct worker *worker)
{
    int statuses[4];
    use_card(statuses, (1 + worker_random(worker, 200)) * MIB);
    for (size_t i = 0; i < COUNT(statuses); i++)
        worker_note(worker, "status", (uint64_t)statuses[i]);
}

/* ---- Descriptors ---- */

static int make_file(int flags)
{
    char name[32];
    snprintf(name, sizeof name, "file-%u", files_made++ % 50);
    int fd = open(name, O_WRONLY | O_CREAT | O_APPEND | flags, 0666);
    EXPECT(fd >= 0);
    return fd;
}

static void write_to_all(struct worker *worker)
{
    for (int fd = 0; fd < USED_BELOW; fd++) {
        if (is_open[fd])
            EXPECT(dprintf(fd, "%" PRIu64 "\n", worker->lines) > 0);
        else if (fd < STANDARD)
            worker_note(worker, "closed", write(fd, "lost", 4) < 0 && errno == EBADF);
    }
}

static void close_descriptors(struct worker *worker)
{
    close_range_of((int)worker_random(worker, STANDARD + 2), SAFE_FROM);
}

/* A daemon counts on being given the lowest free number. */
static void reopen_standard(struct worker *worker)
{
    int flags = worker_random(worker, 2) ? O_CLOEXEC : 0;
    for (int fd = 0; fd < STANDARD; fd++) {
        if (!is_open[fd] && worker_random(worker, 4) == 0)
            return;
        if (!is_open[fd])
            EXPECT(worker_note(worker, "opened", (uint64_t)make_file(flags)) == (uint64_t)fd);
        is_open[fd] = true;
    }
}

/* Not standard error: the shim rightly writes to a file that is put there on purpose. */
static void replace_descriptors(struct worker *worker)
{
    int fd = make_file(O_CLOEXEC);
    int safe = fcntl(fd, F_DUPFD_CLOEXEC, SAFE_FROM);
    close(fd);
    int first = (int)worker_random(worker, 2) * (int)worker_random(worker, USED_BELOW);
    for (int target = first; target < first + 10 && target < USED_BELOW; target++) {
        if (target == STDERR_FILENO)
            continue;
        /* The kernel says EBUSY while another thread's open() is being given that number. */
        while (dup2(safe, target) != target)
            EXPECT(errno == EBUSY);
        is_open[target] = true;
    }
    close(safe);
}

int daemon_count_descriptors(void)
{
    int count = 0;
    for (int fd = 0; fd < SAFE_FROM + SAFE_COUNT; fd++)
        count += fcntl(fd, F_GETFD) >= 0;
    return count;
}

/* ---- Children ---- */

static uint64_t status_of(pid_t child)
{
    int status;
    EXPECT(child > 0 && waitpid(child, &status, 0) == child);
    return (uint64_t)status;
}

static void fork_and_exit(struct worker *worker)
{
    pid_t child = fork();
    if (child == 0) {
        close_range_of(SAFE_FROM, SAFE_FROM + SAFE_COUNT); /* or exit would flush the transcripts */
        for (int fd = 0; fd < USED_BELOW; fd++)
            if (is_open[fd] && write(fd, "child\n", 6) != 6)
                _exit(JOB_FAILED);
        exit(FIRST_STATUS);
    }
    worker_note(worker, "child", status_of(child));
}

static void fork_and_exec(struct worker *worker)
{
    pid_t child = fork();
    if (child == 0) {
        execve("/proc/self/exe", (char *[]){"random-calls", "descriptors", NULL},
               first_environment);
        _exit(UINT8_MAX);
    }
    EXPECT(WEXITSTATUS(worker_note(worker, "inherited", status_of(child))) != UINT8_MAX);
}

/* ---- The process's attributes ---- */

static void start_session(struct worker *worker)
{
    worker_note(worker, "setsid", setsid() > 0);
}

static void change_directory(struct worker *worker)
{
    char name[] = {(char)('a' + worker_random(worker, 3)), '\0'};
    EXPECT(chdir(home) == 0 && (mkdir(name, 0777) == 0 || errno == EEXIST) && chdir(name) == 0);
}

static void change_umask(struct worker *worker)
{
    worker_note(worker, "umask", umask((mode_t)worker_random(worker, 0100)));
}

static void clear_environment(struct worker *worker)
{
    EXPECT(clearenv() == 0);
    use_card_and_note(worker);
    worker_note(worker, "environment", environ != NULL);
}

static void lower_a_limit(struct worker *worker)
{
    static const int resources[] = {RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_NPROC};
    int resource = resources[worker_random(worker, COUNT(resources))];
    struct rlimit usual;
    EXPECT(getrlimit(resource, &usual) == 0);
    struct rlimit low = {worker_random(worker, 6), usual.rlim_max};
    int statuses[4];
    EXPECT(setrlimit(resource, &low) == 0);
    use_card(statuses, (1 + worker_random(worker, 200)) * MIB);
    EXPECT(setrlimit(resource, &usual) == 0);
    for (size_t i = 0; i < COUNT(statuses); i++)
        worker_note(worker, "status", (uint64_t)statuses[i]);
}

/* ---- Signals and cancellation ---- */

static void ignore(int number)
{
    (void)number;
}

static void set_blocked(int how, int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    pthread_sigmask(how, &only, NULL);
}

static void interrupt_calls(struct worker *worker)
{
    set_blocked(SIG_UNBLOCK, SIGALRM);
    setitimer(ITIMER_REAL, &(struct itimerval){{.tv_usec = 100}, {.tv_usec = 1}}, NULL);
    int statuses[4];
    use_card(statuses, (1 + worker_random(worker, 200)) * MIB);
    setitimer(ITIMER_REAL, &(struct itimerval){{0}, {0}}, NULL);
    set_blocked(SIG_BLOCK, SIGALRM);
    for (size_t i = 0; i < COUNT(statuses); i++)
        worker_note(worker, "status", (uint64_t)statuses[i]);
}

/* Every thread of the job's blocks this signal. One that did not would die of it. */
static void wait_for_a_signal(struct worker *worker)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    kill(getpid(), SIGUSR1);
    use_card_and_note(worker);
    worker_note(worker, "signal", (uint64_t)sigtimedwait(&set, NULL, &(struct timespec){0}));

    pthread_sigmask(SIG_BLOCK, NULL, &set);
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        if (sigismember(&set, number) || action.sa_handler != SIG_DFL)
            worker_note(worker, "changed", (uint64_t)number * 2 + sigismember(&set, number));
    }
}

struct doomed {
    CUcontext context;
    int statuses[4];
};

/* The simulator has no cancellation point in these calls, so the shim must have none. */
static void *use_card_while_cancelled(void *argument)
{
    struct doomed *doomed = argument;
    DRIVER(cuCtxSetCurrent, doomed->context);
    pthread_cancel(pthread_self());
    use_card(doomed->statuses, 300 * MIB);
    pthread_testcancel();
    return NULL;
}

static void cancel_a_thread(struct worker *worker)
{
    struct doomed doomed = {worker->context, {-1, -1, -1, -1}};
    void *result;
    MUST(worker, cuCtxSynchronize);
    EXPECT(pthread_join(job_thread(use_card_while_cancelled, &doomed), &result) == 0);
    EXPECT(result == PTHREAD_CANCELED);
    for (size_t i = 0; i < COUNT(doomed.statuses); i++)
        EXPECT(worker_note(worker, "status", (uint64_t)doomed.statuses[i]) == 0);
}

void daemon_step(struct worker *worker)
{
    static void (*const chores[])(struct worker *) = {
        close_descriptors, reopen_standard,   replace_descriptors, fork_and_exit, fork_and_exec,
        start_session,     change_directory,  change_umask,        lower_a_limit, interrupt_calls,
        wait_for_a_signal, clear_environment, cancel_a_thread,
    };
    if (worker->index != 0)
        return;
    chores[worker_random(worker, COUNT(chores))](worker);
    use_card_and_note(worker);
    write_to_all(worker);
}

/* ---- Starting and ending ---- */

/* The parent stays to write down how the daemon ended. */
static _Noreturn void await_daemon(pid_t child)
{
    int status = (int)status_of(child);
    if (WIFEXITED(status) ? WEXITSTATUS(status) == JOB_FAILED : WTERMSIG(status) != SIGTERM)
        job_stop(JOB_FAILED, "the daemon's wait status is %#x", status);
    FILE *file = fopen("status", "we");
    EXPECT(file && fprintf(file, "%#x\n", status) > 0 && fclose(file) == 0);
    exit(EXIT_SUCCESS);
}

void daemon_start(const char *directory)
{
    EXPECT(mkdir(directory, 0777) == 0 && chdir(directory) == 0 && (home = getcwd(NULL, 0)));
    pid_t child = fork();
    if (child != 0)
        await_daemon(child);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    first_environment = environ;
    cudnnGetVersion(); /* it loads the rest of cuDNN, which could not be done under a low limit */
    stdout = daemon_keep_safe(STDOUT_FILENO, "w");
    stderr = daemon_keep_safe(STDERR_FILENO, "w");
    setvbuf(stdout, NULL, _IONBF, 0);
    setvbuf(stderr, NULL, _IONBF, 0);
    close_range_of(0, SAFE_FROM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    set_blocked(SIG_BLOCK, SIGALRM);
    set_blocked(SIG_BLOCK, SIGUSR1);
}

static void leave(int number)
{
    exit(FIRST_STATUS + number); /* NOLINT(bugprone-signal-handler,cert-sig30-c): as jobs do */
}

_Noreturn void daemon_end(void)
{
    enum { BY_EXIT, BY_HANDLER, BY_SIGNAL, BY_LAST_THREAD, WAYS };
    uint64_t way = program.seed % WAYS;
    if (way == BY_HANDLER)
        signal(SIGTERM, leave);
    if (way == BY_HANDLER || way == BY_SIGNAL)
        raise(SIGTERM);
    if (way == BY_LAST_THREAD)
        pthread_exit(NULL);
    exit(FIRST_STATUS);
}
