#include "shim/ctl/claimant.h"

#include "shim/base/clock.h"
#include "shim/base/settings.h"
#include "shim/base/text.h"
#include "shim/ctl/uuid.h"
#include "shim/room/claim.h"
#include "shim/rules/claims.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* How often the job is looked for, and how seldom its figures are read. */
    WATCH_US = 200 * 1000,
    WATCHES_PER_READ = 25,
};

/* The file stays that of one process, whoever gets its id later. */
struct job {
    pid_t pid;
    int stat;
};

struct job_status {
    bool alive;
    uint64_t started_ms; /* after the machine did */
};

static struct job_status status_of(const struct job *job)
{
    char line[1024] = "";
    const char *fields = pread(job->stat, line, sizeof line - 1, 0) > 0 ? strrchr(line, ')') : NULL;
    if (!fields)
        return (struct job_status){0};
    /* As proc(5) numbers them. */
    enum { STATE = 3, THREADS = 20, START_TIME = 22 };
    const char *field[START_TIME + 1] = {0};
    for (int i = STATE; i <= START_TIME && (fields = strchr(fields, ' ')); i++)
        field[i] = ++fields;
    if (!field[START_TIME])
        return (struct job_status){0};
    /* A process whose first thread has ended is shown as a zombie too. */
    return (struct job_status){
        .alive = *field[STATE] != 'Z' || strtol(field[THREADS], NULL, 10) > 1,
        .started_ms = strtoull(field[START_TIME], NULL, 10) * 1000 / (uint64_t)sysconf(_SC_CLK_TCK),
    };
}

static bool parse_candidate(const char *word, struct candidate *candidate)
{
    const char *rest = uuid_parse(word, candidate->uuid);
    if (!rest || *rest != '=')
        return false;
    candidate->need = strtoull(rest + 1, NULL, 10);
    return true;
}

static size_t fewest_ahead(const struct claim *claim)
{
    size_t ahead = SIZE_MAX;
    for (size_t i = 0; i < claim->count; i++)
        ahead = min(ahead, claim->candidates[i].ahead);
    return ahead;
}

static void queue(struct claim *claim, const struct job *job)
{
    uint64_t since = clock_ms();
    while (status_of(job).alive && !claim_try(claim) &&
           claim_has_patience(claim, clock_ms() - since, settings()->wait_ms)) {
        printf("{\"ahead\": %zu}\n", fewest_ahead(claim));
        fflush(stdout);
        clock_pause(CLAIM_POLL_US);
    }
}

/* So that nothing which waits for the job's terminal, pipes or directory waits for this process. */
static void detach(void)
{
    setsid();
    (void)!chdir("/");
    int null = open("/dev/null", O_WRONLY);
    dup2(null, STDOUT_FILENO);
    dup2(null, STDERR_FILENO);
}

/* Also puts the notice back if it is gone, and removes those of the user's dead processes. */
static bool is_outstanding(struct board *board)
{
    board_post(board);
    struct notices notices;
    board_read(board, &notices);
    size_t left = claim_outstanding(&notices, &board->notice);
    free(notices.list);
    return left;
}

static void keep(struct claim *claim, const struct job *job)
{
    detach();
    while (getchar() != EOF)
        continue;
    claim_confirm(claim);
    struct board *board = &claim->chosen->board;
    for (unsigned watches = 1; status_of(job).alive; watches++) {
        clock_pause(WATCH_US);
        if (watches % WATCHES_PER_READ == 0 && !is_outstanding(board))
            return;
    }
    is_outstanding(board);
}

static void serve(struct claim *claim, const struct job *job, const char *command)
{
    const char *problem = claim_queue(claim, settings()->state, status_of(job).started_ms,
                                      (uint64_t)job->pid, command);
    if (!problem)
        queue(claim, job);
    if (claim->chosen) {
        printf("{\"card\": %td, \"claim\": \"%" PRIx64 "\"}\n", claim->chosen - claim->candidates,
               claim->id);
        fflush(stdout);
        keep(claim, job);
    }
    claim_withdraw(claim);
    if (problem)
        printf("{\"problem\": \"%s\"}\n", problem);
    else
        printf("{\"card\": null, \"behind\": %zu}\n", fewest_ahead(claim));
    /* If nobody reads that, the job has gone, and there is nothing to complain of. */
    fflush(stdout);
    clearerr(stdout);
}

int claimant_start(int argc, char **argv)
{
    /* It ends with the job and no sooner, so that it can take its notices down. */
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);

    struct job job = {.pid = getppid()};
    struct text path = TEXT_ON_STACK(32);
    text_format(&path, "/proc/%d/stat", job.pid);
    job.stat = open(path.data, O_RDONLY);

    struct claim claim = {.count = (size_t)argc - 1};
    claim.candidates = calloc(claim.count, sizeof *claim.candidates);
    bool ready = job.stat >= 0 && claim.candidates;
    for (size_t i = 0; ready && i < claim.count; i++)
        ready = parse_candidate(argv[i + 1], &claim.candidates[i]);
    pid_t child = ready ? fork() : -1;
    if (child == 0)
        serve(&claim, &job, argv[0]);
    else if (child < 0)
        perror("cannot watch the job");
    free(claim.candidates);
    return child < 0;
}
