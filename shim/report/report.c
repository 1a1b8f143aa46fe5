#include "shim/report/report.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "shim/base/clock.h"
#include "shim/base/guard.h"
#include "shim/base/log.h"
#include "shim/base/pages.h"
#include "shim/base/signals.h"
#include "shim/report/document.h"
#include "shim/report/file.h"

/* Holds a card with a full timeline. The buffer doubles until the report fits. */
#define FIRST_CAPACITY (64 * KiB)

static char load_directory[PATH_MAX]; /* written only while the library loads */

static atomic_bool keeping_history;

/* Guards `state`, and keeps one write from overtaking another. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    struct file file;
    char wanted[PATH_MAX]; /* the setting, expanded at the first write */
    bool expanded, finished, complained;
} state;

static void start_afresh(void)
{
    pthread_mutex_init(&lock, NULL);
    state.file.id[0] = '\0';
    state.expanded = state.finished = false;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}

void report_load(void)
{
    int saved_errno = errno;
    if (getenv(SETTINGS_PREFIX "REPORT") && !getcwd(load_directory, sizeof load_directory))
        load_directory[0] = '\0';
    errno = saved_errno;
}

static bool file_wanted(void)
{
    return settings()->report[0] != '\0';
}

bool report_wanted(void)
{
    return file_wanted() || keeping_history;
}

void report_keep_history(void)
{
    keeping_history = true;
}

/* A name is one component of the path: it cannot lead into another directory. */
static void add_component(struct text *path, const char *name)
{
    for (const char *c = name; *c; c++) {
        bool special = *c == '/' || (unsigned char)*c < ' ' || (c == name && *c == '.');
        text_add_bytes(path, special ? "_" : c, 1);
    }
}

static void add_directory(struct text *path)
{
    char current[PATH_MAX];
    const char *directory = *load_directory ? load_directory : getcwd(current, sizeof current);
    if (directory)
        text_format(path, "%s/", strcmp(directory, "/") == 0 ? "" : directory);
}

static bool expand(const char *pattern, const char *job, const struct author *author)
{
    struct text path = text_over(state.wanted, sizeof state.wanted);
    if (*pattern != '/')
        add_directory(&path);
    for (const char *c = pattern; *c; c++) {
        if (*c != '%' || !c[1] || !strchr("phj%", c[1]))
            text_add_bytes(&path, c, 1);
        else if (*++c == 'p')
            text_format(&path, "%d", author->pid);
        else
            add_component(&path, *c == 'h'     ? author->host
                                 : *c == '%'   ? "%"
                                 : job && *job ? job
                                               : "none");
    }
    return !path.truncated;
}

/* The document, in pages that the caller gives back. Without memory, `data` is NULL. */
static struct text compose(const struct report *report, const struct author *author)
{
    for (size_t capacity = FIRST_CAPACITY;; capacity *= 2) {
        char *buffer = pages_take(capacity);
        if (!buffer)
            return (struct text){0};
        struct text text = text_over(buffer, capacity);
        document_write(&text, report, author);
        if (!text.truncated)
            return text;
        pages_give(buffer, capacity);
    }
}

static int save(const struct report *report, const struct author *author)
{
    struct text text = compose(report, author);
    if (!text.data)
        return ENOMEM;
    int error = file_replace(&state.file, state.wanted, text.data, text.length);
    pages_give(text.data, text.capacity);
    return error;
}

static void complain(int error)
{
    if (state.complained)
        return;
    state.complained = true;
    struct text path = TEXT_ON_STACK(1024);
    text_add_printable(&path, state.wanted);
    char reason[128];
    log_warn("cannot write the report to %s: %s. Set CUHEADROOM_REPORT to a file in a directory "
             "that exists and is writable. The job goes on.",
             path.data,
             error == ESPIPE ? "Not a regular file" : strerror_r(error, reason, sizeof reason));
}

static void announce(void)
{
    struct text path = TEXT_ON_STACK(1024);
    text_add_printable(&path, state.file.path);
    log_info("the report is %s", path.data);
}

/* Needs the lock. The host's name stays in `system`. */
static struct author identify(struct utsname *system)
{
    if (!*state.file.id)
        file_start(&state.file);
    return (struct author){
        .id = state.file.id,
        .host = uname(system) == 0 ? system->nodename : "unknown",
        .program = program_invocation_short_name,
        .pid = (int)getpid(),
        .now_ms = clock_ms(),
        .now_unix = time(NULL),
    };
}

static void write_locked(const struct report *report)
{
    struct utsname system;
    struct author author = identify(&system);
    state.expanded = state.expanded || expand(settings()->report, report->job, &author);
    if (!state.expanded) {
        complain(ENAMETOOLONG);
        return;
    }

    bool first = !*state.file.path;
    int error = save(report, &author);
    if (error)
        complain(error);
    else if (first)
        announce();
}

static struct guard enter(void)
{
    struct guard guard = guard_enter();
    static struct once once = ONCE_INIT;
    once_run(&once, watch_forks);
    pthread_mutex_lock(&lock);
    return guard;
}

static void leave(struct guard guard)
{
    pthread_mutex_unlock(&lock);
    guard_leave(guard);
}

void report_write(const struct report *report)
{
    if (!file_wanted())
        return;
    struct guard guard = enter();
    if (!state.finished)
        write_locked(report);
    state.finished |= report->exited;
    leave(guard);
}

char *report_text(const struct report *report)
{
    struct guard guard = enter();
    struct utsname system;
    struct author author = identify(&system);
    struct text text = compose(report, &author);
    leave(guard);
    if (!text.data)
        return NULL;
    char *copy = strdup(text.data);
    pages_give(text.data, text.capacity);
    return copy;
}
