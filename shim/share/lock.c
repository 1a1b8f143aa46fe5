#include "shim/share/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Linux has had these since 3.15; the headers of glibc 2.17 have not. */
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

/* overlayfs maps the file beneath, so a mapping does not keep our description open. */
#define OVERLAYFS_MAGIC 0x794c7630

int lock_range(int fd, short type, off_t start, off_t length)
{
    struct flock range = {.l_type = type, .l_start = start, .l_len = length};
    return fcntl(fd, F_OFD_SETLK, &range) == 0 ? 0 : errno;
}

off_t lock_find(int fd, short type, off_t start, off_t length)
{
    struct flock range = {.l_type = type, .l_start = start, .l_len = length};
    return fcntl(fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK ? range.l_start : -1;
}

int pin_take(struct pin *pin, int fd)
{
    struct stat status;
    struct statfs system;
    if (fstat(fd, &status) != 0 || fstatfs(fd, &system) != 0)
        return errno;
    void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return errno;
    *pin = (struct pin){page, -1, status.st_dev, status.st_ino};
    if (madvise(page, 1, MADV_DONTFORK) != 0)
        return errno;
    if (system.f_type != OVERLAYFS_MAGIC)
        return 0;
    pin->fd = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    return pin->fd < 0 ? errno : 0;
}

static bool is_pinned_file(const struct pin *pin, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_dev == pin->device && status.st_ino == pin->inode;
}

bool pin_holds(struct pin *pin, int fd)
{
    if (!pin->page)
        return false;
    /* The job has closed our descriptor, and its number has come round again. */
    if (pin->fd == fd) {
        pin->fd = -1;
        return false;
    }
    return is_pinned_file(pin, fd) && (pin->fd < 0 || is_pinned_file(pin, pin->fd));
}

void pin_forget(struct pin *pin)
{
    if (pin->page && pin->fd >= 0 && is_pinned_file(pin, pin->fd))
        close(pin->fd);
    pin->page = NULL;
}

void pin_drop(struct pin *pin)
{
    if (pin->page)
        munmap(pin->page, 1);
    pin_forget(pin);
}
