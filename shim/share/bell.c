#include "shim/share/bell.h"

#include "shim/base/clock.h"
#include "shim/base/fork.h"
#include "shim/base/guard.h"
#include "shim/base/size.h"
#include "shim/base/text.h"
#include "shim/share/private.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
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

enum { BELL_MODE = S_IRUSR | S_IRGRP | S_IROTH, BELL_SIZE = sizeof(uint32_t) };

/* Enough to remove something and make the file, while others are doing the same. */
enum { REPAIRS = 4 };

/* Under another name first, so that no other user finds it with the mode that the umask gave it. A
 * user has one such name, so the draft of a process that was killed here is removed by the next. */
static void create(const struct bell *bell)
{
    struct text draft = TEXT_ON_STACK(PATH_MAX);
    text_format(&draft, "%s.draft-%u", bell->path, geteuid());
    unlink(draft.data);
    struct descriptor file;
    if (descriptor_open(&file, AT_FDCWD, draft.data, O_WRONLY | O_CREAT | O_EXCL, S_IRUSR) != 0)
        return;
    if (ftruncate(descriptor_number(&file), BELL_SIZE) == 0 &&
        fchmod(descriptor_number(&file), BELL_MODE) == 0)
        (void)!link(draft.data, bell->path);
    unlink(draft.data);
    descriptor_close(&file);
}

static int open_existing(const struct bell *bell, struct descriptor *file)
{
    int error = descriptor_open(file, AT_FDCWD, bell->path, O_RDONLY, 0);
    if (error || S_ISREG(file->status.st_mode))
        return error;
    descriptor_close(file);
    return EINVAL;
}

/* Takes one step towards a sound file, if what has the name is this user's or nothing has. */
static bool repair(const struct bell *bell)
{
    struct stat status;
    bool may_create = private_may_reach(BELL_SIZE);
    if (lstat(bell->path, &status) != 0) {
        may_create &= errno == ENOENT;
        if (may_create)
            create(bell);
        return may_create;
    }
    if (status.st_uid != geteuid())
        return false;
    /* A file with a second name may be any of the user's, linked here by a stranger. */
    if (S_ISREG(status.st_mode) && status.st_size >= BELL_SIZE && status.st_nlink == 1)
        return chmod(bell->path, BELL_MODE) == 0;
    return may_create && private_clear(AT_FDCWD, bell->path, &status);
}

/* Only the kernel reads the futex's word, so a truncated file raises no SIGBUS. The mapping stays
 * at one address, for threads that have no lock, and has a description of its own, which locks
 * nothing.
 */
static void map_word(struct bell *bell)
{
    struct descriptor file;
    int number = open_existing(bell, &file) == 0 ? descriptor_number(&file) : -1;
    if (number < 0)
        return;
    int flags = MAP_SHARED | (bell->word ? MAP_FIXED : 0);
    void *word = mmap(bell->word, BELL_SIZE, PROT_READ, flags, number, 0);
    bell->word = word == MAP_FAILED ? NULL : word;
    bell->inode = bell->word ? file.status.st_ino : 0;
    descriptor_close(&file);
}

static bool is_sound(const struct stat *status)
{
    return (status->st_mode & ACCESSPERMS) == BELL_MODE && status->st_size >= BELL_SIZE;
}

enum opening { OPENED, ABSENT, OBSTRUCTED };

static enum opening open_bell(struct bell *bell, struct descriptor *file)
{
    int error = open_existing(bell, file);
    for (int repairs = 0; repairs < REPAIRS; repairs++) {
        if ((error ? descriptor_error_passes(error) : is_sound(&file->status)) || !repair(bell))
            break;
        descriptor_close(file);
        error = open_existing(bell, file);
    }
    struct stat status;
    if (error)
        return descriptor_error_passes(error) || lstat(bell->path, &status) != 0 ? ABSENT
                                                                                 : OBSTRUCTED;
    if (file->status.st_ino != bell->inode)
        map_word(bell);
    return OPENED;
}

/* Moves the pin to this process's byte of a range. False if a stranger's lock is in the way. */
static bool lock_own_byte(const struct bell *bell, const struct descriptor *file, off_t range,
                          struct pin *pin)
{
    struct pin new = {0};
    int error = lock_range(file, F_RDLCK, range + bell->id, 1);
    if (error || pin_take(&new, file, BELL_SIZE) != 0)
        pin_drop(&new);
    pin_drop(pin);
    *pin = new;
    return error != EAGAIN && error != EACCES;
}

/* The id of a process in that range, from `first` up to but not including `end`; or -1. */
static off_t find_between(const struct descriptor *file, off_t range, off_t first, off_t end)
{
    off_t found = first < end ? lock_find(file, F_WRLCK, range + first, end - first) : -1;
    return found < 0 ? -1 : found > range + first ? found - range : first;
}

/* The same for any id but two. */
static off_t find_except(const struct descriptor *file, off_t range, off_t one, off_t other)
{
    const off_t bounds[] = {-1, (off_t)min(one, other), (off_t)max(one, other), IDS};
    off_t found = -1;
    for (int i = 0; i < 3 && found < 0; i++)
        found = find_between(file, range, bounds[i] + 1, bounds[i + 1]);
    return found;
}

static off_t find_other(const struct bell *bell, const struct descriptor *file, off_t range)
{
    return find_except(file, range, bell->id, bell->id);
}

/* ---- Holding ---- */

static bool is_asked(const struct bell *bell, const struct descriptor *file, enum stance stance)
{
    if (find_other(bell, file, ASKERS(REACH_ALL)) >= 0)
        return true;
    off_t asker = find_other(bell, file, ASKERS(REACH_ALL_BUT_ONE));
    /* The one with the lowest id keeps its reserve. The asker does not count, as it keeps none. */
    if (stance == STANCE_STARTING)
        return asker >= 0 &&
               (find_between(file, HOLDERS(stance), 0, (off_t)min(asker, bell->id)) >= 0 ||
                find_between(file, HOLDERS(stance), asker + 1, bell->id) >= 0);
    return asker >= 0 || find_other(bell, file, ASKERS(REACH_SETTLED)) >= 0;
}

bool bell_stand(struct bell *bell, enum stance stance)
{
    struct guard guard = guard_enter();
    fork_defer();
    struct descriptor file;
    enum opening opening = open_bell(bell, &file);
    /* What nobody could ask for is not held. */
    bool asked = opening == OBSTRUCTED;
    if (opening == OPENED) {
        if (stance != bell->stance || !pin_holds(&bell->holding, &file.status))
            asked = !lock_own_byte(bell, &file, HOLDERS(stance), &bell->holding);
        bell->stance = bell->holding.start && bell->word ? stance : STANCE_EMPTY;
        asked |= is_asked(bell, &file, stance);
        descriptor_close(&file);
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
    struct descriptor file;
    if (open_bell(bell, &file) == OPENED) {
        if (!pin_holds(&asking->pin, &file.status))
            lock_own_byte(bell, &file, ASKERS(reach), &asking->pin);
        descriptor_close(&file);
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

static bool has_holders(const struct bell *bell, const struct descriptor *file, enum reach reach)
{
    if (find_other(bell, file, HOLDERS(STANCE_SETTLED)) >= 0)
        return true;
    off_t starter = reach == REACH_SETTLED ? -1 : find_other(bell, file, HOLDERS(STANCE_STARTING));
    if (starter >= 0 && reach == REACH_ALL_BUT_ONE)
        starter = find_except(file, HOLDERS(STANCE_STARTING), bell->id, starter);
    return starter >= 0;
}

bool bell_ring(const struct bell *bell, enum reach reach)
{
    struct guard guard = guard_enter();
    struct descriptor file;
    bool ring = open_existing(bell, &file) == 0 && has_holders(bell, &file, reach);
    descriptor_close(&file);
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
