#include "tests/jobs/common/process.h"

#include "tests/jobs/common/job.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_ARGUMENTS = 8 };
static const char PAUSED[] = "waiting\n";

static char **environment_for(enum process_kind kind)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **kept = calloc(count + 1, sizeof *kept);
    EXPECT(kept);
    for (size_t from = 0, to = 0; from < count; from++)
        if (kind == PROCESS_WORKER || strncmp(environ[from], "LD_PRELOAD=", 11) != 0)
            kept[to++] = environ[from];
    return kept;
}

struct process process_start(enum process_kind kind, const char *const arguments[])
{
    char *argv[MOST_ARGUMENTS + 2] = {program_invocation_name};
    for (size_t i = 0; arguments[i]; i++) {
        EXPECT(i < MOST_ARGUMENTS);
        argv[i + 1] = (char *)arguments[i];
    }

    int input[2];
    int output[2];
    EXPECT(pipe2(input, O_CLOEXEC) == 0);
    EXPECT(pipe2(output, O_CLOEXEC) == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input[0], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output[1], STDOUT_FILENO);

    struct process process = {.to = fdopen(input[1], "w"), .from = fdopen(output[0], "r")};
    EXPECT(process.to && process.from);
    char **environment = environment_for(kind);
    EXPECT(posix_spawn(&process.pid, "/proc/self/exe", &actions, NULL, argv, environment) == 0);
    free(environment);
    posix_spawn_file_actions_destroy(&actions);
    close(input[0]);
    close(output[1]);
    return process;
}

void process_await(struct process *process)
{
    char line[256];
    while (fgets(line, sizeof line, process->from))
        if (strcmp(line, PAUSED) == 0)
            return;
    job_stop(JOB_FAILED, "the other process stopped early");
}

bool process_dismiss(struct process *process)
{
    int status = -1;
    fclose(process->to);
    waitpid(process->pid, &status, 0);
    fclose(process->from);
    *process = (struct process){0};
    return status == 0;
}

void process_finish(struct process *process)
{
    EXPECT(process_dismiss(process));
}

void process_pause(void)
{
    fputs(PAUSED, stdout);
    fflush(stdout);
    for (int c = 0; c != '\n' && c != EOF;)
        c = getchar();
}
