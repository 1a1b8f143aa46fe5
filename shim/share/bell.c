#include "shim/share/bell.h"

#include "shim/base/clock.h"
#include "shim/base/fork.h"
#include "shim/base/guard.h"
#include "shim/base/size.h"
#include "shim/base/text.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The file's offsets are cut into ranges of one byte for each process: one range for each stance,
 * then one for each reach. Ids are random, as containers share pids. */
#define IDS ((off_t)1 << 40)
#define HOLDERS(stance) ((stance)*IDS)
#define ASKERS(reach) ((STANCE_STARTING + 1 + (reach)) * IDS)

enum {
    /* A stranger who rings without end costs a listener under 1% of a core. */
    RING_GAP_US = 10 * 1000,
    /* Where the futex does not work, a listener still answers within an asker's second. */
    POLL_US = 400 * 1000,
    /* How soon a listener notices that the file has been removed, as systemd does at logout. */
    RECHECK_S = 10,
};

void bell_init(struct bell *bell, const char *state, const unsigned char *uuid)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    const long seed[] = {getpid(), now.tv_sec, now.tv_nsec};
    *bell = (struct bell){.id = (off_t)(record_hash(seed, sizeof seed) % IDS)};

    struct text path = text_over(bell->path, sizeof bell->path);
    text_format(&path, "%s/" BELL_PREFIX, *state ? state : RECORD_DEFAULT_STATE);
    for (size_t i = 0; i < RECORD_UUID_BYTES; i++)
        text_format(&path, "%02x", uuid[i]);
}

/* ---- The file ---- */

/* Under another name first, so that nobody ever finds it with the mode that the umask gave it. */
static void create(const struct bell *bell)
{
    /* Growing a file past `ulimit -f` would kill the job with SIGXFSZ. */
    struct rlimit size;
    if (getrlimit(RLIMIT_FSIZE, &size) == 0 && size.rlim_cur < sizeof(uint32_t))
        return;
    struct text draft = TEXT_ON_STACK(PATH_MAX);
    text_format(&draft, "%s.%llx", bell->path, (long long)bell->id);
    int fd = open(draft.data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR);
    if (fd < 0)
        return;
    if (ftruncate(fd, sizeof(uint32_t)) == 0 && fchmod(fd, S_IRUSR | S_IRGRP | S_IROTH) == 0)
        (void)!link(draft.data, bell->path);
    unlink(draft.data);
    close(fd);
}

/* O_NONBLOCK, since a FIFO or a lease would otherwise make this wait. */
static int open_existing(const struct bell *bell)
{
    int fd = open(bell->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (fd < 0 || (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)))
        return fd;
    close(fd);
    errno = EINVAL;
    return -1;
}

enum { ABSENT = -1, OBSTRUCTED = -2 };

static int open_or_create(const struct bell *bell)
{
    int fd = open_existing(bell);
    if (fd >= 0 || errno == EMFILE || errno == ENFILE || errno == ENOMEM)
        return fd;
    struct stat status;
    if (errno != ENOENT && lstat(bell->path, &status) == 0 &&
        (status.st_uid != geteuid() || remove(bell->path) != 0))
        return OBSTRUCTED;
    create(bell);
    return open_existing(bell);
}

/* Only the kernel reads the futex's word, so a truncated file raises no SIGBUS. The mapping stays
 * at one address, for threads that have no lock, and has a description of its own, which locks
 * nothing.
 */
static void map_word(struct bell *bell)
{
    struct stat status;
    int fd = open_existing(bell);
    if (fd < 0)
        return;
    int flags = MAP_SHARED | (bell->word ? MAP_FIXED : 0);
    void *word = mmap(bell->word, sizeof(uint32_t), PROT_READ, flags, fd, 0);
    bell->word = word == MAP_FAILED ? NULL : word;
    bell->inode = bell->word && fstat(fd, &status) == 0 ? status.st_ino : 0;
    close(fd);
}

static int open_bell(struct bell *bell)
{
    struct stat status;
    int fd = open_or_create(bell);
    if (fd >= 0 && fstat(fd, &status) == 0 && status.st_ino != bell->inode)
        map_word(bell);
    return fd;
}

/* Moves the pin to this process's byte of a range. False if a stranger's lock is in the way. */
static bool lock_own_byte(const struct bell *bell, int fd, off_t range, struct pin *pin)
{
    struct pin new = {0};
    int error = lock_range(fd, F_RDLCK, range + bell->id, 1);
    if (error || pin_take(&new, fd) != 0)
        pin_drop(&new);
    pin_drop(pin);
    *pin = new;
    return error != EAGAIN && error != EACCES;
}

/* The id of a process in that range, from `first` up to but not including `end`; or -1. */
static off_t find_between(int fd, off_t range, off_t first, off_t end)
{
    off_t found = first < end ? lock_find(fd, F_WRLCK, range + first, end - first) : -1;
    return found < 0 ? -1 : found > range + first ? found - range : first;
}

/* The same for any id but two. */
static off_t find_except(int fd, off_t range, off_t one, off_t other)
{
    const off_t bounds[] = {-1, (off_t)min(one, other), (off_t)max(one, other), IDS};
    off_t found = -1;
    for (int i = 0; i < 3 && found < 0; i++)
        found = find_between(fd, range, bounds[i] + 1, bounds[i + 1]);
    return found;
}

static off_t find_other(const struct bell *bell, int fd, off_t range)
{
    return find_except(fd, range, bell->id, bell->id);
}

/* ---- Holding ---- */

static bool is_asked(const struct bell *bell, int fd, enum stance stance)
{
    if (find_other(bell, fd, ASKERS(REACH_ALL)) >= 0)
        return true;
    off_t asker = find_other(bell, fd, ASKERS(REACH_ALL_BUT_ONE));
    /* The one with the lowest id keeps its reserve. The asker does not count, as it keeps none. */
    if (stance == STANCE_STARTING)
        return asker >= 0 &&
               (find_between(fd, HOLDERS(stance), 0, (off_t)min(asker, bell->id)) >= 0 ||
                find_between(fd, HOLDERS(stance), asker + 1, bell->id) >= 0);
    return asker >= 0 || find_other(bell, fd, ASKERS(REACH_SETTLED)) >= 0;
}

bool bell_stand(struct bell *bell, enum stance stance)
{
    struct guard guard = guard_enter();
    fork_defer();
    int fd = open_bell(bell);
    /* What nobody could ask for is not held. */
    bool asked = fd == OBSTRUCTED;
    if (fd >= 0) {
        if (stance != bell->stance || !pin_holds(&bell->holding, fd))
            asked = !lock_own_byte(bell, fd, HOLDERS(stance), &bell->holding);
        bell->stance = bell->holding.page && bell->word ? stance : STANCE_EMPTY;
        asked |= is_asked(bell, fd, stance);
        close(fd);
    }
    fork_allow();
    guard_leave(guard);
    return asked;
}

void bell_withdraw(struct bell *bell)
{
    struct guard guard = guard_enter();
    pin_drop(&bell->holding);
    bell->stance = STANCE_EMPTY;
    guard_leave(guard);
}

void bell_forget(struct bell *bell)
{
    struct guard guard = guard_enter();
    pin_forget(&bell->holding);
    for (enum reach reach = 0; reach < REACH_COUNT; reach++)
        pin_forget(&bell->asking[reach].pin);
    guard_leave(guard);
}

/* ---- Asking ---- */

void bell_begin_asking(struct bell *bell, enum reach reach)
{
    struct asking *asking = &bell->asking[reach];
    asking->count++;
    struct guard guard = guard_enter();
    fork_defer();
    int fd = open_bell(bell);
    if (fd >= 0) {
        if (!pin_holds(&asking->pin, fd))
            lock_own_byte(bell, fd, ASKERS(reach), &asking->pin);
        close(fd);
    }
    fork_allow();
    guard_leave(guard);
}

void bell_end_asking(struct bell *bell, enum reach reach)
{
    struct guard guard = guard_enter();
    if (--bell->asking[reach].count == 0)
        pin_drop(&bell->asking[reach].pin);
    guard_leave(guard);
}

static bool has_holders(const struct bell *bell, int fd, enum reach reach)
{
    if (find_other(bell, fd, HOLDERS(STANCE_SETTLED)) >= 0)
        return true;
    off_t starter = reach == REACH_SETTLED ? -1 : find_other(bell, fd, HOLDERS(STANCE_STARTING));
    if (starter >= 0 && reach == REACH_ALL_BUT_ONE)
        starter = find_except(fd, HOLDERS(STANCE_STARTING), bell->id, starter);
    return starter >= 0;
}

bool bell_ring(const struct bell *bell, enum reach reach)
{
    struct guard guard = guard_enter();
    int fd = open_existing(bell);
    bool ring = fd >= 0 && has_holders(bell, fd, reach);
    if (fd >= 0)
        close(fd);
    if (ring)
        syscall(SYS_futex, bell->word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    guard_leave(guard);
    return ring;
}

/* ---- Listening ---- */

/* False if the futex does not work. */
static bool wait_for_ring(const struct bell *bell)
{
    ino_t inode = bell->inode;
    struct stat now;
    do {
        const struct timespec timeout = {.tv_sec = RECHECK_S};
        if (syscall(SYS_futex, bell->word, FUTEX_WAIT, 0, &timeout, NULL, 0) == 0)
            return true;
        if (errno != ETIMEDOUT && errno != EINTR)
            return false;
    } while (lstat(bell->path, &now) == 0 && now.st_ino == inode);
    return true;
}

void bell_listen(const struct bell *bell)
{
    struct guard guard = guard_enter();
    clock_pause(RING_GAP_US);
    if (!wait_for_ring(bell))
        clock_pause(POLL_US);
    guard_leave(guard);
}
