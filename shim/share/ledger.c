#include "shim/share/ledger.h"

#include "shim/base/fork.h"
#include "shim/share/private.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The length of a slot's lock says how far its owner has got. */
enum { LOCK_OWNED = 1, LOCK_COUNTED = 2 };

/* Both copies are torn only if a read races a write, which does not happen this often in a row. */
enum { READ_ATTEMPTS = 16 };

struct path {
    char text[PATH_MAX + sizeof "/" RECORD_DIRECTORY_PREFIX "4294967295/" + NAME_MAX];
};

static const char *path_of(struct path *path, const struct ledger *ledger, const char *name)
{
    (void)snprintf(path->text, sizeof path->text, "%s/" RECORD_DIRECTORY_PREFIX "%u%s%s",
                   ledger->state, geteuid(), *name ? "/" : "", name);
    return path->text;
}

static off_t slot_offset(unsigned slot)
{
    return (off_t)slot * (off_t)sizeof(struct record_slot);
}

void ledger_init(struct ledger *ledger, const char *state, const unsigned char *uuid)
{
    *ledger = (struct ledger){.name = RECORD_FILE_PREFIX, .slot = RECORD_SLOTS};
    if (!state || !*state)
        state = RECORD_DEFAULT_STATE;
    if (!realpath(state, ledger->state))
        (void)snprintf(ledger->state, sizeof ledger->state, "%s", state);
    for (size_t i = 0; i < RECORD_UUID_BYTES; i++)
        (void)snprintf(ledger->name + strlen(RECORD_FILE_PREFIX) + 2 * i, 3, "%02x", uuid[i]);
}

uint64_t ledger_pid_space(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) == 0 ? status.st_ino : 0;
}

/* ---- Owning a slot ---- */

static int lock_free_slot(const struct descriptor *file, unsigned *slot)
{
    for (*slot = 0; *slot < RECORD_SLOTS; ++*slot) {
        int error = lock_range(file, F_WRLCK, slot_offset(*slot), LOCK_OWNED);
        if (error != EAGAIN && error != EACCES)
            return error;
    }
    return EUSERS;
}

static int provide_file(const struct ledger *ledger, struct descriptor *file)
{
    struct path path;
    return private_provide(file, path_of(&path, ledger, ""), ledger->name);
}

/* The slot counts only once it holds `record`, or a dead owner's figures would come back. */
static int take_slot(struct ledger *ledger, const struct record *record)
{
    fork_defer();
    ledger_leave(ledger);
    struct ledger_use use = {0};
    int error = provide_file(ledger, &use.file);
    if (!error)
        error = lock_free_slot(&use.file, &ledger->slot);
    if (!error)
        error = ledger_write(ledger, &use, record);
    if (!error)
        error = lock_range(&use.file, F_WRLCK, slot_offset(ledger->slot), LOCK_COUNTED);
    if (!error)
        error = pin_take(&ledger->pin, &use.file, (size_t)slot_offset(RECORD_SLOTS));
    if (error)
        ledger_leave(ledger);
    ledger_close(&use);
    fork_allow();
    return error;
}

static int find_file(const struct ledger *ledger, struct stat *status)
{
    struct path path;
    return lstat(path_of(&path, ledger, ledger->name), status) == 0 ? 0 : errno;
}

bool ledger_glance(const struct ledger *ledger, struct stat *status)
{
    return find_file(ledger, status) == 0 && pin_holds(&ledger->pin, status);
}

/* The pinned file was private when it was pinned, so it needs no checks. ESTALE means that there is
 * none, or that another has its name. */
static int open_pinned(const struct ledger *ledger, struct ledger_use *use)
{
    if (!ledger->pin.start)
        return ESTALE;
    struct path path;
    int error =
        descriptor_open(&use->file, AT_FDCWD, path_of(&path, ledger, ledger->name), O_RDWR, 0);
    if (descriptor_error_passes(error))
        error = find_file(ledger, &use->file.status);
    if (!error && pin_holds(&ledger->pin, &use->file.status)) {
        use->pin = &ledger->pin;
        return 0;
    }
    ledger_close(use);
    return descriptor_error_passes(error) ? error : ESTALE;
}

/* A process that the others cannot see can still keep out of what they have. */
static void open_without_slot(const struct ledger *ledger, struct ledger_use *use)
{
    int error = provide_file(ledger, &use->file);
    use->is_empty = descriptor_error_passes(error) ? find_file(ledger, &use->file.status) == ENOENT
                                                   : error != 0;
}

int ledger_open(struct ledger *ledger, const struct record *record, struct ledger_use *use)
{
    *use = (struct ledger_use){.pid_space = record->pid_space};
    int error = open_pinned(ledger, use);
    if (error != ESTALE)
        return error;
    error = take_slot(ledger, record);
    if (error) {
        open_without_slot(ledger, use);
        return error;
    }
    error = open_pinned(ledger, use);
    return error == ESTALE ? EAGAIN : error;
}

void ledger_close(struct ledger_use *use)
{
    descriptor_close(&use->file);
}

void ledger_forget(struct ledger *ledger)
{
    pin_forget(&ledger->pin);
    ledger->slot = RECORD_SLOTS;
}

void ledger_leave(struct ledger *ledger)
{
    pin_drop(&ledger->pin);
    ledger->slot = RECORD_SLOTS;
}

/* ---- Writing and reading ---- */

static int write_slot(const struct descriptor *file, unsigned slot, const struct record_slot *bytes)
{
    if (!private_may_reach(slot_offset(slot + 1)))
        return EFBIG;
    ssize_t written = pwrite(descriptor_number(file), bytes, sizeof *bytes, slot_offset(slot));
    return written == sizeof *bytes ? 0 : written < 0 ? errno : ENOSPC;
}

int ledger_write(const struct ledger *ledger, const struct ledger_use *use,
                 const struct record *record)
{
    struct record_slot bytes;
    record_pack(record, &bytes);
    int error = write_slot(&use->file, ledger->slot, &bytes);
    /* A mapping cannot make a truncated file longer. */
    if (error && use->pin && use->file.status.st_size >= slot_offset(ledger->slot + 1) &&
        pin_write(use->pin, &bytes, sizeof bytes, slot_offset(ledger->slot)) == 0)
        error = 0;
    /* The kernel copies with plain stores, which our next read could otherwise overtake. */
    __sync_synchronize();
    return error;
}

/* ENODATA means that the file ends before the slot does. */
static int read_slot(const struct ledger_use *use, unsigned slot, struct record_slot *bytes)
{
    ssize_t count = pread(descriptor_number(&use->file), bytes, sizeof *bytes, slot_offset(slot));
    if (count >= 0)
        return count == sizeof *bytes ? 0 : ENODATA;
    return use->pin ? pin_read(use->pin, bytes, sizeof *bytes, slot_offset(slot)) : errno;
}

static int read_record(const struct ledger_use *use, unsigned slot, struct record *record)
{
    static const struct record_slot unwritten;
    for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
        struct record_slot bytes;
        int error = read_slot(use, slot, &bytes);
        if (error || record_unpack(&bytes, record))
            return error;
        if (memcmp(&bytes, &unwritten, sizeof bytes) == 0)
            break;
    }
    return EBADMSG;
}

bool ledger_is_intact(const struct ledger *ledger, const struct ledger_use *use)
{
    struct record record;
    return use->pin && read_record(use, ledger->slot, &record) == 0;
}

/* Its lock may live on in a child that was made past glibc's fork(), by the raw system call. */
static bool has_ended(const struct record *record, uint64_t pid_space)
{
    return pid_space && record->pid_space == pid_space && record->pid <= INT_MAX &&
           getpgid((pid_t)record->pid) < 0 && errno == ESRCH;
}

int ledger_read(const struct ledger_use *use,
                void (*visit)(unsigned slot, const struct record *record, void *context),
                void *context)
{
    int damage = 0;
    for (unsigned slot = 0; slot < RECORD_SLOTS && !use->is_empty; slot++) {
        off_t lock = lock_find(&use->file, F_RDLCK, slot_offset(slot) + LOCK_OWNED,
                               LOCK_COUNTED - LOCK_OWNED);
        if (lock == LOCK_NONE) {
            if (lock_find(&use->file, F_RDLCK, slot_offset(slot + 1), 0) == LOCK_NONE)
                break;
            continue;
        }
        struct record record;
        int error = read_record(use, slot, &record);
        if (!error) {
            if (!has_ended(&record, use->pid_space))
                visit(slot, &record, context);
        } else if (error != EBADMSG && error != ENODATA) {
            return error;
        } else if (lock != LOCK_UNKNOWN) {
            damage = EBADMSG;
        } else if (error == ENODATA) {
            /* Short of where the file ended, it is memory for the page that was lacking. */
            return slot_offset(slot + 1) > use->file.status.st_size ? damage : ENOMEM;
        }
    }
    return damage;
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
