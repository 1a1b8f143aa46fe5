#include "shim/share/ancestry.h"

#include "shim/base/descriptor.h"
#include "shim/base/guard.h"
#include "shim/base/pages.h"
#include "shim/base/settings.h"
#include "shim/base/size.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The most that the kernel lets a program start with. Pages that are not used cost nothing. */
#define ENVIRONMENT_MAX (6 * MiB)

struct ancestor {
    long pid, parent;
    unsigned long long started; /* in clock ticks since boot */
};

/* Returns the length, or 0. A terminator follows what was read. */
static size_t read_file(const char *path, char *buffer, size_t capacity)
{
    struct descriptor file;
    size_t length = 0;
    ssize_t count = descriptor_open(&file, AT_FDCWD, path, O_RDONLY, 0) == 0;
    while (count > 0 &&
           (count = read(descriptor_number(&file), buffer + length, capacity - 1 - length)) > 0)
        length += (size_t)count;
    descriptor_close(&file);
    buffer[length] = '\0';
    return length;
}

/* proc(5) numbers the fields. The second is the command's name, which may hold anything. */
static bool read_stat(const char *path, struct ancestor *process)
{
    enum { PARENT = 4, STARTED = 22 };
    char line[1024];
    const char *field = read_file(path, line, sizeof line) ? strrchr(line, ')') : NULL;
    for (int number = 3; field && (field = strchr(field + 1, ' ')); number++) {
        if (number == PARENT)
            process->parent = strtol(field, NULL, 10);
        if (number == STARTED) {
            process->started = strtoull(field, NULL, 10);
            process->pid = strtol(line, NULL, 10);
            return true;
        }
    }
    return false;
}

static const char *value_in(const char *entries, size_t length, const char *prefix)
{
    for (const char *entry = entries; entry < entries + length; entry += strlen(entry) + 1)
        if (strncmp(entry, prefix, strlen(prefix)) == 0)
            return entry + strlen(prefix);
    return "";
}

static bool is_in_job(long pid, const char *limit, char *buffer)
{
    struct text path = TEXT_ON_STACK(64);
    text_format(&path, "/proc/%ld/environ", pid);
    struct stat status;
    if (stat(path.data, &status) != 0 || status.st_uid != geteuid())
        return false;
    size_t length = read_file(path.data, buffer, ENVIRONMENT_MAX);
    return strstr(value_in(buffer, length, "LD_PRELOAD="), "libcuheadroom") &&
           strcmp(value_in(buffer, length, SETTINGS_PREFIX "LIMIT="), limit) == 0;
}

static void climb(struct ancestor *first, const char *limit)
{
    char *buffer = pages_take(ENVIRONMENT_MAX);
    if (!buffer)
        return;
    while (is_in_job(first->parent, limit, buffer)) {
        struct text path = TEXT_ON_STACK(64);
        text_format(&path, "/proc/%ld/stat", first->parent);
        struct ancestor parent;
        if (!read_stat(path.data, &parent))
            break;
        *first = parent;
    }
    pages_give(buffer, ENVIRONMENT_MAX);
}

bool ancestry_name_first(struct text *name, const char *limit)
{
    struct guard guard = guard_enter();
    struct ancestor first;
    bool found = read_stat("/proc/self/stat", &first);
    if (found) {
        climb(&first, limit);
        /* Containers that start together have the same pids and times, but not this. */
        struct stat pids = {0};
        stat("/proc/self/ns/pid", &pids);
        text_format(name, "%ld-%llx%08llx", first.pid, first.started,
                    (unsigned long long)pids.st_ino);
    }
    guard_leave(guard);
    return found;
}
