#include "shim/share/private.h"

#include "shim/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

/* Enough to remove a thing, make another and undo the umask, while others are doing the same. */
enum { REPAIRS = 6 };

static mode_t private_mode(mode_t type)
{
    return type == S_IFDIR ? S_IRWXU : S_IRUSR | S_IWUSR;
}

static bool is_owned(const struct stat *status, mode_t type, uid_t owner)
{
    return (status->st_mode & S_IFMT) == type && status->st_uid == owner;
}

/* A file with a second name may be any of the user's, linked here while the directory was open.
 * Readers do not mind, or one user could hide another's jobs by making a link. */
static bool may_change(const struct stat *status)
{
    return is_owned(status, S_IFREG, geteuid()) && status->st_nlink <= 1;
}

static int open_checked(struct descriptor *opened, int parent, const char *name, int flags,
                        mode_t type, uid_t owner)
{
    flags |= type == S_IFDIR ? O_DIRECTORY : 0;
    int error = descriptor_open(opened, parent, name, flags, private_mode(type));
    if (error)
        return error;
    const struct stat *status = &opened->status;
    bool fits = flags & O_RDWR ? may_change(status) : is_owned(status, type, owner);
    if (fits && (status->st_mode & ACCESSPERMS) == private_mode(type))
        return 0;
    descriptor_close(opened);
    return EPERM;
}

int private_open(struct descriptor *opened, int parent, const char *name, mode_t type, uid_t owner)
{
    return open_checked(opened, parent, name, O_RDONLY, type, owner);
}

/* A repair that fails because another process has made it is as good as done. */
static bool is_done(int result)
{
    return result == 0 || errno == EEXIST || errno == ENOENT || errno == EISDIR || errno == ENOTDIR;
}

bool private_clear(int parent, const char *name, const struct stat *status)
{
    if (!S_ISDIR(status->st_mode))
        return is_done(unlinkat(parent, name, 0));
    /* The slash spares a file that has taken the directory's place meanwhile. */
    struct text from = TEXT_ON_STACK(PATH_MAX), aside = TEXT_ON_STACK(PATH_MAX);
    text_format(&from, "%s/", name);
    text_format(&aside, "%s.%llu", name, (unsigned long long)status->st_ino);
    return is_done(renameat(parent, from.data, parent, aside.data));
}

/* Each repair is one step that is safe to repeat, so a process may be killed between any two. They
 * say whether it is worth opening again. */
static bool repair_directory(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return errno == ENOENT && (mkdir(path, S_IRWXU) == 0 || errno == EEXIST);
    if (status.st_uid != geteuid()) {
        errno = EPERM;
        return false;
    }
    return is_done(S_ISDIR(status.st_mode) ? chmod(path, S_IRWXU) : unlink(path));
}

static bool repair_file(const struct descriptor *directory, const char *name)
{
    struct stat status;
    if (fstatat(descriptor_number(directory), name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT;
    if (may_change(&status))
        return is_done(fchmodat(descriptor_number(directory), name, private_mode(S_IFREG), 0));
    return private_clear(descriptor_number(directory), name, &status);
}

static int provide_directory(struct descriptor *directory, const char *path)
{
    for (int repairs = 0;; repairs++) {
        int error = private_open(directory, AT_FDCWD, path, S_IFDIR, geteuid());
        if (!error || descriptor_error_passes(error) || repairs == REPAIRS)
            return error;
        if (!repair_directory(path))
            return errno;
    }
}

static int provide_file(struct descriptor *file, const struct descriptor *directory,
                        const char *name)
{
    for (int repairs = 0;; repairs++) {
        int error = open_checked(file, descriptor_number(directory), name, O_RDWR | O_CREAT,
                                 S_IFREG, geteuid());
        if (!error || descriptor_error_passes(error) || repairs == REPAIRS)
            return error;
        if (!repair_file(directory, name))
            return errno;
    }
}

int private_provide(struct descriptor *file, const char *path, const char *name)
{
    *file = (struct descriptor){0};
    struct descriptor directory;
    int error = provide_directory(&directory, path);
    if (error)
        return error;
    error = provide_file(file, &directory, name);
    descriptor_close(&directory);
    return error;
}

bool private_may_reach(off_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= (rlim_t)size;
}
