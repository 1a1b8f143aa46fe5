#include "shim/ctl/launch.h"

#include "shim/base/text.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

/* Says no path, since a path may hold anything and only the command can escape it. */
__attribute__((noreturn)) static void fail(void)
{
    fprintf(stderr, "cuheadroom: cannot start cuheadroom-python, which belongs beside it: %s\n",
            strerror(errno));
    exit(1);
}

static char *note_signals(void)
{
    static char note[8 * NSIG];
    struct text text = text_over(note, sizeof note);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);

    text_add(&text, "_CUHEADROOM_SIGNALS=");
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            text_format(&text, "%d,", number);
    }
    text_add(&text, ";");
    for (int number = 1; number < NSIG; number++) {
        if (sigismember(&blocked, number) == 1)
            text_format(&text, "%d,", number);
    }
    return note;
}

static char **environment_with_notes(void)
{
    size_t count = 0;
    while (environ[count])
        count++;
    char **entries = calloc(2 * count + 2, sizeof *entries);
    if (!entries)
        fail();
    for (size_t i = 0; i < count; i++) {
        entries[i] = environ[i];
        if (asprintf(&entries[count + i], "_CUHEADROOM_ENTRY_%zu=%s", i, environ[i]) < 0)
            fail();
    }
    entries[2 * count] = note_signals();
    return entries;
}

void launch_if_command(char **argv)
{
    static const char suffix[] = "-python";
    char path[PATH_MAX + sizeof suffix];
    if (!realpath((const char *)getauxval(AT_EXECFN), path) ||
        strcmp(basename(path), "cuheadroom") != 0)
        return;
    memcpy(path + strlen(path), suffix, sizeof suffix);
    bool is_run = argv[0] && argv[1] && strcmp(argv[1], "run") == 0;
    execve(path, argv, is_run ? environment_with_notes() : environ);
    fail();
}
