#include "shim/share/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The length of a slot's lock says how far its owner has got. */
enum { LOCK_OWNED = 1, LOCK_COUNTED = 2 };

/* Both copies are torn only if a read races a write, which does not happen this often in a row. */
enum { READ_ATTEMPTS = 16 };

static off_t slot_offset(unsigned slot)
{
    return (off_t)slot * (off_t)sizeof(struct record_slot);
}

static bool is_locked(int fd, off_t start, off_t length)
{
    return lock_find(fd, F_RDLCK, start, length) >= 0;
}

void ledger_init(struct ledger *ledger, const char *state, const unsigned char *uuid)
{
    *ledger = (struct ledger){.name = RECORD_FILE_PREFIX};
    if (!state || !*state)
        state = RECORD_DEFAULT_STATE;
    if (!realpath(state, ledger->state))
        (void)snprintf(ledger->state, sizeof ledger->state, "%s", state);
    for (size_t i = 0; i < RECORD_UUID_BYTES; i++)
        (void)snprintf(ledger->name + strlen(RECORD_FILE_PREFIX) + 2 * i, 3, "%02x", uuid[i]);
}

int ledger_open_private(int parent, const char *name, int flags, mode_t type, uid_t owner, int *fd)
{
    /* O_NONBLOCK, since a FIFO or a lease would otherwise make this wait. */
    flags |= O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC | (type == S_IFDIR ? O_DIRECTORY : 0);
    *fd = openat(parent, name, flags, S_IRUSR | S_IWUSR);
    if (*fd < 0)
        return errno;
    struct stat status;
    if (fstat(*fd, &status) == 0 && (status.st_mode & S_IFMT) == type && status.st_uid == owner &&
        !(status.st_mode & (S_IRWXG | S_IRWXO)))
        return 0;
    close(*fd);
    *fd = -1;
    return EPERM;
}

static int open_directory(const struct ledger *ledger, uid_t user, int *fd)
{
    char path[sizeof ledger->state + sizeof "/" RECORD_DIRECTORY_PREFIX "4294967295"];
    (void)snprintf(path, sizeof path, "%s/" RECORD_DIRECTORY_PREFIX "%u", ledger->state, user);
    int error = ledger_open_private(AT_FDCWD, path, O_RDONLY, S_IFDIR, user, fd);
    if (error != ENOENT)
        return error;
    if (mkdir(path, S_IRWXU) != 0 && errno != EEXIST)
        return errno;
    return ledger_open_private(AT_FDCWD, path, O_RDONLY, S_IFDIR, user, fd);
}

static int open_file(const struct ledger *ledger, int *fd)
{
    uid_t user = geteuid();
    int directory = -1;
    int error = open_directory(ledger, user, &directory);
    if (error)
        return error;
    error = ledger_open_private(directory, ledger->name, O_RDWR | O_CREAT, S_IFREG, user, fd);
    close(directory);
    return error;
}

static int lock_free_slot(int fd, unsigned *slot)
{
    for (*slot = 0; *slot < RECORD_SLOTS; ++*slot) {
        int error = lock_range(fd, F_WRLCK, slot_offset(*slot), LOCK_OWNED);
        if (error != EAGAIN && error != EACCES)
            return error;
    }
    return EUSERS;
}

/* The slot counts only once it holds `record`, or a dead owner's figures would come back. */
static int take_slot(struct ledger *ledger, int fd, const struct record *record)
{
    int error = lock_free_slot(fd, &ledger->slot);
    if (!error)
        error = ledger_write(ledger, fd, record);
    if (!error)
        error = lock_range(fd, F_WRLCK, slot_offset(ledger->slot), LOCK_COUNTED);
    return error ? error : pin_take(&ledger->pin, fd);
}

int ledger_open(struct ledger *ledger, const struct record *record, int *fd)
{
    int error = open_file(ledger, fd);
    if (error || pin_holds(&ledger->pin, *fd))
        return error;

    ledger_leave(ledger);
    error = take_slot(ledger, *fd, record);
    if (error) {
        ledger_leave(ledger);
        close(*fd);
        *fd = -1;
    }
    return error;
}

int ledger_write(const struct ledger *ledger, int fd, const struct record *record)
{
    /* Writing past `ulimit -f` would kill the job with SIGXFSZ. */
    struct rlimit size;
    if (getrlimit(RLIMIT_FSIZE, &size) == 0 &&
        size.rlim_cur < (rlim_t)slot_offset(ledger->slot + 1))
        return EFBIG;

    struct record_slot slot;
    record_pack(record, &slot);
    ssize_t written = pwrite(fd, &slot, sizeof slot, slot_offset(ledger->slot));
    if (written != sizeof slot)
        return written < 0 ? errno : ENOSPC;
    /* The kernel copies with plain stores, which our next read could otherwise overtake. */
    __sync_synchronize();
    return 0;
}

void ledger_forget(struct ledger *ledger)
{
    pin_forget(&ledger->pin);
}

void ledger_leave(struct ledger *ledger)
{
    pin_drop(&ledger->pin);
}

static bool read_record(int fd, unsigned slot, struct record *record)
{
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct record_slot bytes;
        if (pread(fd, &bytes, sizeof bytes, slot_offset(slot)) == sizeof bytes &&
            record_unpack(&bytes, record))
            return true;
    }
    return false;
}

int ledger_read(int fd, void (*visit)(unsigned slot, const struct record *record, void *context),
                void *context)
{
    int error = 0;
    for (unsigned slot = 0; slot < RECORD_SLOTS; slot++) {
        if (!is_locked(fd, slot_offset(slot) + LOCK_OWNED, LOCK_COUNTED - LOCK_OWNED)) {
            if (is_locked(fd, slot_offset(slot + 1), 0))
                continue;
            break;
        }
        struct record record;
        if (read_record(fd, slot, &record))
            visit(slot, &record, context);
        else
            error = EBADMSG;
    }
    return error;
}

const char *ledger_strerror(int error)
{
    switch (error) {
    case EPERM:
    case ELOOP:
    case ENOTDIR:
    case EISDIR:
        return "it is not a directory with private files that this user owns";
    case EBADMSG:
        return "a file in it is corrupt";
    case EUSERS:
        return "it has too many entries";
    default:
        return strerror(error);
    }
}
