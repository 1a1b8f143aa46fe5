#include "shim/share/job.h"

#include "shim/base/settings.h"
#include "shim/base/signals.h"
#include "shim/base/text.h"
#include "shim/share/ancestry.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Not CUHEADROOM_JOB itself: sbatch would carry that into each job, and make them all one. */
#define PASSED_NAME "_" SETTINGS_PREFIX "JOB"

/* Where a job's name comes from when no setting gives it. The first that is set counts. */
static const struct source {
    const char *id;
    const char *task;  /* tells apart the members of an array, where they have one id */
    const char *proof; /* must be set too, where other software uses the same variable */
} sources[] = {
    {.id = "SLURM_JOB_ID"},
    {.id = "PBS_JOBID"},
    {.id = "LSB_JOBID", .task = "LSB_JOBINDEX"},
    {.id = "JOB_ID", .task = "SGE_TASK_ID", .proof = "SGE_JOB_SPOOL_DIR"},
    {.id = "FLUX_JOB_ID"},
    {.id = PASSED_NAME},
};

static const char *variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && *value ? value : NULL;
}

static bool find_name(const struct settings *settings, struct text *name)
{
    if (*settings->job) {
        text_add(name, settings->job);
        return true;
    }
    for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
        const char *id = variable(sources[i].id);
        if (!id || (sources[i].proof && !variable(sources[i].proof)))
            continue;
        text_add(name, id);
        /* Outside an array, LSF says "0" and Grid Engine "undefined". */
        const char *task = variable(sources[i].task);
        if (task && *task >= '1' && *task <= '9')
            text_format(name, ".%s", task);
        return true;
    }
    return false;
}

static void make_name(struct text *name)
{
    const char *limit = variable(SETTINGS_PREFIX "LIMIT");
    if (limit && ancestry_name_first(name, limit))
        return;
    /* The time keeps apart commands that have one pid, in turn or in different containers. */
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    text_format(name, "%d-%04x%08lx", getpid(), (unsigned short)now.tv_sec, now.tv_nsec);
}

static char own_name[SETTINGS_JOB_MAX];

static void choose_name(void)
{
    struct text name = text_over(own_name, sizeof own_name);
    if (!find_name(settings(), &name))
        make_name(&name);
}

const char *job_name(void)
{
    static struct once once = ONCE_INIT;
    once_run(&once, choose_name);
    return own_name;
}

static size_t count_entries(char **entries)
{
    size_t count = 0;
    while (entries[count])
        count++;
    return count;
}

/* Not by putenv(): bash replaces that with its own, which must not run before its main().
 *
 * Programs rely on how the kernel lays the environment out. setproctitle and its kin take the room
 * from argv to the first or the last entry, so those two stay what they were. Others step from
 * `environ` back to the arguments, or on to the auxiliary vector, so those are copied along. */
static void add_to_environment(char *entry, int argc, char **argv)
{
    size_t count = count_entries(environ);
    size_t before = 0;
    size_t after = 0;
    if (argv && environ == argv + argc + 1) {
        before = (size_t)argc + 2;
        /* Pairs of words, up to one of type 0. */
        while (environ[count + 1 + after])
            after += 2;
        after += 2;
    }
    static char **grown; /* lives as long as the process */
    grown = calloc(before + count + 2 + after, sizeof *grown);
    if (!grown)
        return;
    size_t place = count > 1 ? count - 1 : count;
    memcpy(grown, environ - before, (before + place) * sizeof *grown);
    grown[before + place] = entry;
    memcpy(grown + before + place + 1, environ + place,
           (count - place + 1 + after) * sizeof *grown);
    environ = grown + before;
}

/* Out of line, so that a process with no limit does not even touch this much stack. */
__attribute__((noinline, cold)) static void pass_name_on(int argc, char **argv)
{
    struct settings settings;
    settings_parse(&settings, environ, NULL);
    if (settings.disable || settings.limit.kind == SIZE_UNSET)
        return;

    static char entry[sizeof PASSED_NAME "=" + SETTINGS_JOB_MAX];
    struct text text = text_over(entry, sizeof entry);
    text_add(&text, PASSED_NAME "=");
    if (find_name(&settings, &text))
        return;
    make_name(&text);
    add_to_environment(entry, argc, argv);
}

/* At load time, because a launcher such as torchrun makes no CUDA call before it starts workers. */
__attribute__((constructor)) static void job_load(int argc, char **argv)
{
    if (!variable(SETTINGS_PREFIX "LIMIT"))
        return;
    int saved_errno = errno;
    pass_name_on(argc, argv);
    errno = saved_errno;
}
