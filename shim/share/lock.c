#include "shim/share/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Linux has had these since 3.15; the headers of glibc 2.17 have not. */
#ifndef F_OFD_GETLK
#define F_OFD_GETLK 36
#define F_OFD_SETLK 37
#endif

/* overlayfs maps the file beneath, so a mapping does not keep our description open. */
#define OVERLAYFS_MAGIC 0x794c7630

int lock_range(const struct descriptor *file, short type, off_t start, off_t length)
{
    struct flock range = {.l_type = type, .l_start = start, .l_len = length};
    return fcntl(descriptor_number(file), F_OFD_SETLK, &range) == 0 ? 0 : errno;
}

off_t lock_find(const struct descriptor *file, short type, off_t start, off_t length)
{
    struct flock range = {.l_type = type, .l_start = start, .l_len = length};
    if (fcntl(descriptor_number(file), F_OFD_GETLK, &range) != 0)
        return LOCK_UNKNOWN;
    return range.l_type == F_UNLCK ? LOCK_NONE : range.l_start;
}

int pin_take(struct pin *pin, const struct descriptor *file, size_t length)
{
    struct statfs system;
    if (fstatfs(descriptor_number(file), &system) != 0)
        return errno;
    void *start = mmap(NULL, length, PROT_NONE, MAP_SHARED, descriptor_number(file), 0);
    if (start == MAP_FAILED)
        return errno;
    *pin = (struct pin){start, length, {.status = file->status}};
    if (madvise(start, length, MADV_DONTFORK) != 0)
        return errno;
    return system.f_type == OVERLAYFS_MAGIC ? descriptor_copy(&pin->file, file) : 0;
}

bool pin_holds(const struct pin *pin, const struct stat *status)
{
    return pin->start && is_same_file(status, &pin->file.status) &&
           (!pin->file.unchecked || descriptor_number(&pin->file) >= 0);
}

/* The kernel copies, and reports as an error what would have been a signal. The pages are open only
 * meanwhile, since debuggers and leak checkers read whatever they can. */
static int copy(const struct pin *pin, long call, struct iovec ours, off_t offset)
{
    if (mprotect(pin->start, pin->length, PROT_READ | PROT_WRITE) != 0)
        return errno;
    struct iovec files = {pin->start + offset, ours.iov_len};
    long copied = syscall(call, syscall(SYS_gettid), &ours, 1UL, &files, 1UL, 0UL);
    int error = copied == (long)ours.iov_len ? 0 : copied >= 0 || errno == EFAULT ? ENODATA : errno;
    mprotect(pin->start, pin->length, PROT_NONE);
    return error;
}

int pin_read(const struct pin *pin, void *bytes, size_t size, off_t offset)
{
    return copy(pin, SYS_process_vm_readv, (struct iovec){bytes, size}, offset);
}

int pin_write(const struct pin *pin, const void *bytes, size_t size, off_t offset)
{
    return copy(pin, SYS_process_vm_writev, (struct iovec){(void *)bytes, size}, offset);
}

void pin_forget(struct pin *pin)
{
    descriptor_close(&pin->file);
    pin->start = NULL;
}

void pin_drop(struct pin *pin)
{
    if (pin->start)
        munmap(pin->start, pin->length);
    pin_forget(pin);
}
