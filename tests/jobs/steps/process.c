/* Steps about the process and its neighbours. */
#include "tests/jobs/common/process.h"

#include "tests/jobs/steps/steps.h"

#include <dlfcn.h>
#include <stdlib.h>

static struct process neighbour;

/* However the job ends, the next one must not find its neighbour still on the card. */
__attribute__((destructor)) static void see_neighbour_out(void)
{
    if (neighbour.pid)
        process_dismiss(&neighbour);
}

static void neighbour_comes(const char *size)
{
    char step[128] = "fill";
    if (*size)
        snprintf(step, sizeof step, "back-off=%s", size);
    EXPECT(!neighbour.pid);
    neighbour = process_start(PROCESS_STRANGER, (const char *[]){step, "wait", NULL});
    process_await(&neighbour);
}

static void neighbour_leaves(const char *unused)
{
    (void)unused;
    EXPECT(neighbour.pid);
    process_finish(&neighbour);
}

static void open_library(const char *path)
{
    if (!dlopen(path, RTLD_NOW | RTLD_LOCAL))
        job_stop(JOB_FAILED, "dlopen failed: %s", dlerror());
}

static void wait_for_input(const char *unused)
{
    (void)unused;
    process_pause();
}

static void sleep_for(const char *ms)
{
    job_sleep_ms((unsigned)steps_number(ms));
}

static void exit_with(const char *status)
{
    exit(steps_number(status));
}

const struct step steps_process[] = {
    {"neighbour[=SIZE]", neighbour_comes, STEP_ANYWHERE,
     "a process without LD_PRELOAD takes SIZE of card 0, or all that is free"},
    {"neighbour-leaves", neighbour_leaves, STEP_ANYWHERE, "it exits; else it does when this does"},
    {"dlopen=PATH", open_library, STEP_ANYWHERE, "load a library, as Python would"},
    {"wait", wait_for_input, STEP_ANYWHERE, "print \"waiting\"; go on at a line or end of input"},
    {"sleep=MS", sleep_for, STEP_ANYWHERE, "do nothing for a while"},
    {"exit=N", exit_with, STEP_ANYWHERE, "exit with that status"},
    {0},
};
