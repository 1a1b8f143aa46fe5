#include "shim/report/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "shim/base/descriptor.h"
#include "shim/base/text.h"

/* The umask decides, as for any file that the job writes. */
enum { FILE_MODE = 0666 };

static size_t read_start(const char *path, void *buffer, size_t size)
{
    struct descriptor descriptor;
    if (descriptor_open(&descriptor, AT_FDCWD, path, O_RDONLY, 0) != 0)
        return 0;
    ssize_t count = read(descriptor_number(&descriptor), buffer, size);
    descriptor_close(&descriptor);
    return count > 0 ? (size_t)count : 0;
}

void file_start(struct file *file)
{
    /* The time and the process id serve where a container has no /dev/urandom. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t random = 0;
    read_start("/dev/urandom", &random, sizeof random);
    random ^= (uint64_t)getpid() << 40 ^ (uint64_t)now.tv_sec << 30 ^ (uint64_t)now.tv_nsec;
    snprintf(file->id, sizeof file->id, "%016" PRIx64, random);
    file->path[0] = '\0';
}

/* Someone may have deleted the file, and another process taken its name. */
static bool still_ours(const struct file *file)
{
    char head[FILE_HEAD + 1] = "";
    return *file->path && read_start(file->path, head, FILE_HEAD) && strstr(head, file->id);
}

static int write_all(const struct descriptor *descriptor, const char *content, size_t length)
{
    while (length > 0) {
        ssize_t count = write(descriptor_number(descriptor), content, length);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return count < 0 ? errno : EIO;
        content += count;
        length -= (size_t)count;
    }
    return 0;
}

static int write_new(const char *path, const char *content, size_t length)
{
    /* Writing past this limit would raise SIGXFSZ, and so end the job. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < length)
        return EFBIG;

    struct descriptor descriptor;
    int error =
        descriptor_open(&descriptor, AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, FILE_MODE);
    if (error)
        return error;
    error = write_all(&descriptor, content, length);
    int late_error = descriptor_close(&descriptor); /* NFS reports a full disk here */
    return error ? error : late_error;
}

/*
 * Takes a name that is free or has an empty file, such as mktemp leaves. Of the processes that try
 * at once, it goes to the one whose blank lands first; a loser's blank does no harm to JSON.
 */
static bool win_empty(const char *path)
{
    struct descriptor descriptor;
    if (descriptor_open(&descriptor, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND, FILE_MODE) != 0)
        return false;
    bool won = S_ISREG(descriptor.status.st_mode) && descriptor.status.st_size == 0 &&
               write_all(&descriptor, " ", 1) == 0 &&
               lseek(descriptor_number(&descriptor), 0, SEEK_CUR) == 1;
    descriptor_close(&descriptor);
    return won;
}

/* Gives the draft the name `path`. Returns 0, EEXIST if it is another's, or another errno value. */
static int publish(const char *draft, const char *path)
{
    if (link(draft, path) == 0)
        return 0;
    int error = errno; /* EEXIST, or a file system without links */
    struct stat status;
    if (lstat(path, &status) == 0) {
        if (!S_ISREG(status.st_mode) || status.st_size > 0)
            return EEXIST;
        error = EEXIST;
    }
    if (!win_empty(path))
        return access(path, F_OK) == 0 ? EEXIST : error;
    return rename(draft, path) == 0 ? 0 : errno;
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* "out/report.json" with the tag "7" gives "out/report.7.json". */
static void add_tagged(struct text *text, const char *path, const char *tag)
{
    const char *name = file_name(path), *extension = strrchr(name, '.');
    if (!extension || extension == name)
        extension = name + strlen(name);
    text_add_bytes(text, path, (size_t)(extension - path));
    text_format(text, "%s%s%s", *tag ? "." : "", tag, extension);
}

static int claim(struct file *file, const char *wanted, const char *draft)
{
    struct text pid = TEXT_ON_STACK(16);
    text_format(&pid, "%d", (int)getpid());
    const char *tags[] = {"", pid.data, file->id};

    int error = EEXIST;
    for (size_t i = 0; i < sizeof tags / sizeof *tags && error == EEXIST; i++) {
        struct text path = text_over(file->path, sizeof file->path);
        add_tagged(&path, wanted, tags[i]);
        error = path.truncated ? ENAMETOOLONG : publish(draft, path.data);
    }
    if (error)
        file->path[0] = '\0';
    return error;
}

int file_replace(struct file *file, const char *wanted, const char *content, size_t length)
{
    /* Whoever names a directory or /dev/stdout does not want files beside it. */
    struct stat status;
    if (stat(wanted, &status) == 0 && !S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
    if (strncmp(wanted, "/dev/std", strlen("/dev/std")) == 0)
        return ESPIPE; /* even while it leads to a file */

    struct text draft = TEXT_ON_STACK(PATH_MAX);
    text_add_bytes(&draft, wanted, (size_t)(file_name(wanted) - wanted));
    text_format(&draft, ".cuheadroom-%s.tmp", file->id);
    if (draft.truncated)
        return ENAMETOOLONG;

    int error = write_new(draft.data, content, length);
    if (!error && still_ours(file)) {
        if (rename(draft.data, file->path) == 0)
            return 0;
        error = errno;
    } else if (!error) {
        error = claim(file, wanted, draft.data);
    }
    unlink(draft.data);
    return error;
}
