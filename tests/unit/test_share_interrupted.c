/* The job does something drastic after the shim's first system call, then after its second, and so
 * on until the shim is through. */
#include "shim/base/fork.h"
#include "shim/base/size.h"
#include "shim/share/bell.h"
#include "tests/unit/state.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void (*interlude)(void);
static int calls_left; /* until the interlude */
static int shortage;   /* the error with which opening fails, or 0 */

static long after_call(long result)
{
    int saved_errno = errno;
    if (calls_left > 0 && --calls_left == 0)
        interlude();
    errno = saved_errno;
    return result;
}

/* None of these has more arguments than there are registers, so one prototype does for all. */
#define WRAP(name, ...)                                                \
    long __real_##name(long, long, long, long, long, long);            \
    long __wrap_##name(long a, long b, long c, long d, long e, long f) \
    {                                                                  \
        __VA_ARGS__;                                                   \
        return after_call(__real_##name(a, b, c, d, e, f));            \
    }
WRAP(openat, if (shortage) return errno = shortage, -1)
/* What comes between a check and the call that it guards cannot be noticed: see descriptor.h. */
WRAP(fcntl, if ((int)b == F_GETFL) return __real_fcntl(a, b, c, d, e, f))
WRAP(open)
WRAP(pread)
WRAP(pwrite)
WRAP(close)
WRAP(mmap)
WRAP(madvise)
WRAP(mkdir)
WRAP(chmod)
WRAP(fchmod)
WRAP(fchmodat)
WRAP(ftruncate)
WRAP(link)
WRAP(unlink)

static struct share share;
static struct bell bell;

static bool ring_up(void)
{
    struct share_terms terms = state_terms("job", 0);
    bell_init(&bell, terms.state, terms.uuid);
    return !bell_stand(&bell, STANCE_SETTLED) && bell.stance == STANCE_SETTLED;
}

static int count_files(const char *pattern)
{
    glob_t found;
    ck_assert_int_eq(chdir(state_root()), 0);
    int count = glob(pattern, 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
    globfree(&found);
    return count;
}

enum { SOUND = 10, UNINTERRUPTED, UNSOUND };

/* Runs `job` in one child after another, and `afterwards` once each has ended. */
static void at_every_call(void (*what)(void), bool (*job)(void), void (*afterwards)(void))
{
    state_root();
    int status = 0;
    int call = 0;
    while (!WIFEXITED(status) || WEXITSTATUS(status) != UNINTERRUPTED) {
        call++;
        pid_t child = fork();
        if (child == 0) {
            interlude = what;
            calls_left = call;
            bool sound = job();
            _exit(!sound ? UNSOUND : calls_left ? UNINTERRUPTED : SOUND);
        }
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        ck_assert_msg(WIFEXITED(status) ? WEXITSTATUS(status) < UNSOUND
                                        : WTERMSIG(status) == SIGKILL,
                      "status %#x when interrupted after call %d", status, call);
        if (afterwards)
            afterwards();
    }
    ck_assert_int_gt(call, 20);
}

/* The test's own process is the sibling. */
static void sibling_takes_5_gib(void)
{
    static struct share sibling;
    state_join(&sibling, "job", 8 * GiB);
    ck_assert(state_charge(&sibling, 5 * GiB));
}

static bool gets_3_gib_and_no_more(void)
{
    state_join(&share, "job", 8 * GiB);
    return !state_charge(&share, 4 * GiB) && state_charge(&share, 3 * GiB);
}

/* ---- Descriptors are the job's ---- */

static void use_standard_descriptors(void)
{
    char byte = 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (write(fd, &byte, 1) != -1 || errno != EBADF || read(fd, &byte, 1) != -1 ||
            errno != EBADF)
            _exit(UNSOUND);
}

static bool works_with_none_open(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        syscall(SYS_close, fd);
    return gets_3_gib_and_no_more() && ring_up() && eventfd(0, 0) == 0 && dup(0) == 1 &&
           dup(0) == 2;
}

TEST(closed_standard_descriptors_stay_closed_throughout)
{
    sibling_takes_5_gib();
    at_every_call(use_standard_descriptors, works_with_none_open, NULL);
}

enum { DESCRIPTORS = 256 };
static int checkpoint;

static void replace_every_descriptor(void)
{
    for (int fd = 0; fd < DESCRIPTORS; fd++)
        dup2(checkpoint, fd);
}

static bool leaves_the_checkpoint_alone(void)
{
    bool sound = gets_3_gib_and_no_more();
    ring_up();
    for (int fd = 0; fd < DESCRIPTORS && !calls_left; fd++)
        sound &= lseek(fd, 0, SEEK_END) == 0;
    return sound;
}

TEST(a_descriptor_that_the_job_has_replaced_is_not_written_locked_or_closed)
{
    checkpoint = fileno(tmpfile());
    sibling_takes_5_gib();
    at_every_call(replace_every_descriptor, leaves_the_checkpoint_alone, NULL);
    struct flock any = {.l_type = F_WRLCK};
    ck_assert_int_eq(fcntl(checkpoint, F_GETLK, &any), 0);
    ck_assert_int_eq(any.l_type, F_UNLCK);
}

/* ---- Shared state heals itself ---- */

static bool takes_everything(void)
{
    state_join(&share, "job", 8 * GiB);
    return state_charge(&share, 8 * GiB) && ring_up();
}

static void next_job_has_everything(void)
{
    static struct share other;
    ck_assert(takes_everything());
    state_join(&other, "job", 8 * GiB);
    ck_assert_uint_eq(share_view(&other).charged, 8 * GiB);
    share_leave(&other);
    share_leave(&share);
    bell_withdraw(&bell);
}

static void die(void)
{
    raise(SIGKILL);
}

static bool starts_under_a_closed_umask(void)
{
    umask(ACCESSPERMS);
    return takes_everything();
}

static void next_job_has_everything_and_clears_up(void)
{
    next_job_has_everything();
    ck_assert_int_le(count_files("*.draft*"), 1);
    ck_assert_int_eq(unlink(state_file()) | rmdir(state_directory()) | unlink(bell.path), 0);
}

TEST(a_job_killed_at_any_point_leaves_state_that_the_next_can_use)
{
    state_drop_privilege();
    at_every_call(die, starts_under_a_closed_umask, next_job_has_everything_and_clears_up);
    ck_assert_int_eq(count_files("*"), 0);
}

static int lingering[2];

/* The child lives until the test ends. */
static void linger(void)
{
    char byte;
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): a bare system call is safe */
    syscall(SYS_close, lingering[1]);
    _exit(read(lingering[0], &byte, 1) < 0);
}

static void fork_past_glibc(void)
{
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0)
        linger();
}

TEST(a_child_of_the_raw_system_call_never_keeps_its_parents_share)
{
    ck_assert_int_eq(pipe(lingering), 0);
    at_every_call(fork_past_glibc, takes_everything, next_job_has_everything_and_clears_up);
}

static void forget(void)
{
    share_forget(&share);
    bell_forget(&bell);
}

static void fork_from_handler(int number)
{
    (void)number;
    if (fork() == 0)
        linger();
}

static void interrupt(void)
{
    raise(SIGUSR1);
}

/* Which is all that a process of release 0.1.0 looks at. */
static void no_lock_is_left(void)
{
    struct flock any = {.l_type = F_WRLCK};
    int fd = open(state_file(), O_RDONLY);
    /* The child may not have run its fork handlers yet. */
    while (fcntl(fd, F_OFD_GETLK, &any) == 0 && any.l_type != F_UNLCK)
        any = (struct flock){.l_type = F_WRLCK};
    ck_assert_int_eq(any.l_type, F_UNLCK);
    close(fd);
}

TEST(a_child_of_fork_inherits_no_lock_even_from_a_signal_handler)
{
    ck_assert_int_eq(pipe(lingering), 0);
    ck_assert(fork_watch(forget));
    signal(SIGUSR1, fork_from_handler);
    at_every_call(interrupt, takes_everything, no_lock_is_left);
}

enum bell_damage { BELL_IS_EMPTY, BELL_IS_SHUT, BELL_IS_A_FIFO, BELL_IS_A_DIRECTORY, BELL_DAMAGES };

TEST_LOOP(the_users_own_damaged_bell_is_repaired, BELL_DAMAGES)
{
    state_drop_privilege();
    ck_assert(ring_up());
    bell_withdraw(&bell);
    if (_i == BELL_IS_SHUT)
        ck_assert_int_eq(chmod(bell.path, 0), 0);
    else
        ck_assert_int_eq(
            unlink(bell.path) ||
                (_i == BELL_IS_A_DIRECTORY
                     ? mkdir(bell.path, 0700)
                     : mknod(bell.path, (_i == BELL_IS_A_FIFO ? S_IFIFO : S_IFREG) | 0444, 0)),
            0);
    ck_assert(ring_up());
    struct stat status;
    ck_assert_int_eq(stat(bell.path, &status), 0);
    ck_assert_uint_eq(status.st_mode, S_IFREG | 0444);
    ck_assert_int_eq(status.st_size, sizeof(uint32_t));
}

/* ---- A limit fails closed ---- */

static int coming_shortage;

static void run_short(void)
{
    shortage = coming_shortage;
}

static bool is_never_given_too_much(void)
{
    state_join(&share, "job", 8 * GiB);
    bool has_slot = share.ledger.slot < RECORD_SLOTS;
    return share_charge(&share, 4 * GiB, false) == SHARE_REFUSED &&
           (!has_slot || share_charge(&share, 3 * GiB, false) == SHARE_GRANTED);
}

TEST_LOOP(a_shortage_that_begins_at_any_point_hides_no_sibling, 3)
{
    coming_shortage = (const int[]){EMFILE, ENFILE, ENOMEM}[_i];
    sibling_takes_5_gib();
    at_every_call(run_short, is_never_given_too_much, NULL);
}
