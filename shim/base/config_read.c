/* Getting the settings file's text, without waiting for a pipe or opening a device. */
#include "shim/base/config.h"
#include "shim/base/descriptor.h"
#include "shim/base/guard.h"
#include "shim/base/pages.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One byte too many shows that a file is too large. */
#define CAPACITY (CONFIG_MAX + 1)

static const char *wrong_kind(const struct stat *status)
{
    if (S_ISREG(status->st_mode))
        return NULL;
    return S_ISDIR(status->st_mode)    ? "it is a directory, not a regular file"
           : S_ISFIFO(status->st_mode) ? "it is a pipe, not a regular file"
                                       : "it is not a regular file";
}

static const char *read_all(const struct descriptor *file, char *buffer, size_t *length)
{
    ssize_t count = 1;
    while (count && *length < CAPACITY) {
        count = read(descriptor_number(file), buffer + *length, CAPACITY - *length);
        if (count < 0 && errno != EINTR)
            return strerror(errno);
        *length += count > 0 ? (size_t)count : 0;
    }
    return config_refusal((struct span){buffer, *length});
}

/* Returns NULL, or why the file is refused. */
static const char *read_text(const char *path, char *buffer, size_t *length)
{
    /* Configuration managers and Kubernetes put links here, which descriptor_open() refuses. */
    char target[PATH_MAX];
    if (!realpath(path, target))
        return strerror(errno);
    struct descriptor file;
    int error = descriptor_open(&file, AT_FDCWD, target, O_RDONLY, 0);
    if (error)
        return strerror(error);
    const char *refusal = wrong_kind(&file.status);
    if (!refusal)
        refusal = read_all(&file, buffer, length);
    descriptor_close(&file);
    return refusal;
}

static const char *load(struct config *config, bool is_named)
{
    struct stat status;
    if (stat(config->path, &status) != 0)
        return errno == ENOENT && !is_named ? NULL : strerror(errno);
    if (wrong_kind(&status))
        return wrong_kind(&status);
    char *buffer = pages_take(CAPACITY);
    if (!buffer)
        return strerror(errno);
    size_t length = 0;
    const char *refusal = read_text(config->path, buffer, &length);
    if (refusal)
        pages_give(buffer, CAPACITY);
    else
        config->text = (struct span){buffer, length};
    return refusal;
}

struct config config_read(const struct settings *settings)
{
    bool is_named = settings->config[0];
    struct config config = {.path = is_named ? settings->config : CONFIG_DEFAULT};
    if (strcmp(config.path, CONFIG_NONE) == 0)
        return config;
    struct guard guard = guard_enter();
    config.refusal = load(&config, is_named);
    guard_leave(guard);
    return config;
}

void config_release(struct config *config)
{
    if (config->text.start)
        pages_give((char *)config->text.start, CAPACITY);
    config->text = (struct span){0};
}
