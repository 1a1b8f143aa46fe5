#include "shim/base/errand.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/base/pages.h"

/* Linux 5.9's, which the oldest headers that we build with lack. */
enum { CLOSE_RANGE_CALL = 436, CLOSE_RANGE_IN_OWN_TABLE = 2 };

enum { STACK_BYTES = 256 * 1024, LISTING_BYTES = 32 * 1024 };

/* clone() itself is wrapped by ThreadSanitizer, which takes it for a fork. */
int unwrapped_clone(int (*run)(void *), void *stack, int flags, void *argument,
                    ...) __asm__("__clone");

struct errand {
    int (*work)(const void *);
    const void *argument;
    unsigned seconds;
    pid_t job;
};

void errand_prepare_thread(void)
{
    syscall(CLOSE_RANGE_CALL, 0, ~0U, CLOSE_RANGE_IN_OWN_TABLE);
}

void errand_list(int directory, void (*visit)(const char *, void *), void *context)
{
    struct entry {
        uint64_t inode, offset;
        uint16_t length;
        uint8_t type;
        char name[];
    };
    alignas(struct entry) char listing[LISTING_BYTES];
    syscall(SYS_lseek, directory, 0L, SEEK_SET);
    for (long length; (length = syscall(SYS_getdents64, directory, listing, sizeof listing)) > 0;) {
        for (long at = 0; at < length;) {
            const struct entry *entry = (const struct entry *)(listing + at);
            if (strcmp(entry->name, ".") != 0 && strcmp(entry->name, "..") != 0)
                visit(entry->name, context);
            at += entry->length;
        }
    }
}

static void close_named(const char *name, void *listing)
{
    int number = 0;
    for (; *name; name++)
        number = 10 * number + (*name - '0');
    if (number != *(int *)listing)
        syscall(SYS_close, number);
}

/* Or an errand that hangs would keep the job's pipes open, and its locks held. */
static void close_copies(void)
{
    syscall(SYS_close, 0); /* the table may be full */
    int listing = (int)syscall(SYS_openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY);
    errand_list(listing, close_named, &listing);
    syscall(SYS_close, listing);
}

/* By a signal that kills, since NFS heeds no other. All the rest stay blocked. */
static void end_after(unsigned seconds)
{
    const uint64_t alarm = 1ULL << (SIGALRM - 1);
    const uint64_t default_action[4] = {0};
    syscall(SYS_rt_sigaction, SIGALRM, default_action, NULL, sizeof alarm);
    syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &alarm, NULL, sizeof alarm);
    syscall(SYS_setitimer, ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

static int start(void *argument)
{
    const struct errand *errand = argument;
    syscall(SYS_prctl, PR_SET_PDEATHSIG, (long)SIGKILL);
    if (syscall(SYS_getppid) != errand->job)
        return ESRCH;
    end_after(errand->seconds);
    close_copies();
    syscall(SYS_umask, 0);
    return errand->work(errand->argument);
}

int errand_run(int (*work)(const void *), const void *argument, unsigned seconds)
{
    char *stack = pages_take(STACK_BYTES);
    if (!stack)
        return ENOMEM;
    struct errand errand = {work, argument, seconds, getpid()};
    /* This thread sleeps until the errand has ended, so the two can share its errno. */
    int flags = CLONE_VM | CLONE_VFORK | CLONE_UNTRACED;
    pid_t child = unwrapped_clone(start, stack + STACK_BYTES, flags, &errand);
    int error = child < 0 ? errno : 0;
    int status;
    if (child > 0 && waitpid(child, &status, __WCLONE) == child)
        error = WIFEXITED(status) ? WEXITSTATUS(status) : ETIMEDOUT;
    pages_give(stack, STACK_BYTES);
    return error;
}
