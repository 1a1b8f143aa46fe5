#include "shim/base/standard_error.h"

#include "shim/base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* A message that meets these half-written is lost, like any during a redirection. */
static struct {
    _Atomic pid_t process; /* whose descriptor this is; 0 before loading */
    _Atomic dev_t device;
    _Atomic ino_t inode; /* 0 if it was closed */
    _Atomic long generation;
} chosen;

/* Tells a deleted log from the next file that is made, which is often given its inode. */
static long generation_of(const struct stat *status)
{
    long generation = 0;
    if (S_ISREG(status->st_mode))
        ioctl(STDERR_FILENO, FS_IOC_GETVERSION, &generation);
    return generation;
}

static bool is_chosen(const struct stat *status)
{
    return status->st_dev == chosen.device && status->st_ino == chosen.inode &&
           generation_of(status) == chosen.generation;
}

static void choose(void)
{
    struct stat status;
    if (fstat(STDERR_FILENO, &status) != 0)
        status = (struct stat){0};
    chosen.device = status.st_dev;
    chosen.inode = status.st_ino;
    chosen.generation = generation_of(&status);
}

static void note_process(void)
{
    chosen.process = getpid();
}

/* What was inherited or made by dup() is never close-on-exec, and most libraries' own files are. */
static bool survives_exec(void)
{
    return fcntl(STDERR_FILENO, F_GETFD) == 0;
}

/* Another library's constructor may get here first, or may already have opened a file. */
static void start(void)
{
    if (chosen.process)
        return;
    if (survives_exec())
        choose();
    note_process();
}

__attribute__((constructor)) static void load(void)
{
    int saved_errno = errno;
    start();
    pthread_atfork(NULL, NULL, note_process);
    errno = saved_errno;
}

void standard_error_note(void)
{
    int saved_errno = errno;
    start();
    /* A child of vfork has descriptors of its own, but its parent's memory. */
    if (chosen.process == getpid())
        choose();
    errno = saved_errno;
}

/* Daemons point both at their log with dup(), which names no number. The two ends of a pipe are one
 * file too, but differ in their flags. So are any two eventfds or epolls, which have no type. */
static bool is_standard_output_too(const struct stat *error)
{
    struct stat output;
    return (error->st_mode & S_IFMT) && survives_exec() && fstat(STDOUT_FILENO, &output) == 0 &&
           is_same_file(error, &output) &&
           fcntl(STDOUT_FILENO, F_GETFL) == fcntl(STDERR_FILENO, F_GETFL);
}

bool standard_error_is_open(void)
{
    int saved_errno = errno;
    start();
    struct stat status;
    bool is_open = fstat(STDERR_FILENO, &status) == 0 &&
                   (is_chosen(&status) || is_standard_output_too(&status));
    errno = saved_errno;
    return is_open;
}
