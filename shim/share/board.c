#include "shim/share/board.h"

#include "shim/base/fork.h"
#include "shim/base/guard.h"
#include "shim/base/text.h"
#include "shim/share/private.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    COPIES = 2,
    FILE_SIZE = COPIES * sizeof(struct notice),
    DRAFT_MODE = S_IRUSR | S_IWUSR,
    POSTED_MODE = DRAFT_MODE | S_IRGRP | S_IROTH,
    DRAFT_LIFE_S = 60, /* after which its writer must have been killed */
};

_Static_assert(FILE_SIZE == 512, "the format is fixed");

void board_init(struct board *board, const char *state, const unsigned char *uuid)
{
    *board = (struct board){.notice = {.uid = geteuid()}};
    struct text text = text_over(board->directory, sizeof board->directory);
    text_add(&text, *state ? state : RECORD_DEFAULT_STATE);
    text = text_over(board->prefix, sizeof board->prefix);
    text_add(&text, BOARD_PREFIX);
    for (size_t i = 0; i < RECORD_UUID_BYTES; i++)
        text_format(&text, "%02x", uuid[i]);
    text_add(&text, "-");
    board_name(board, (uint64_t)getpid(), program_invocation_short_name);
}

void board_name(struct board *board, uint64_t pid, const char *command)
{
    board->notice.pid = pid;
    struct text text = text_over(board->notice.command, sizeof board->notice.command);
    text_add(&text, command);
}

uint64_t board_new_id(void)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    const long seed[] = {syscall(SYS_gettid), now.tv_sec, now.tv_nsec};
    return record_hash(seed, sizeof seed) | 1;
}

static uint64_t checksum(const struct notice *notice)
{
    size_t skip = sizeof notice->checksum;
    return record_hash((const char *)notice + skip, sizeof *notice - skip);
}

/* ---- Posting ---- */

static void add_path(struct text *path, const struct board *board)
{
    text_format(path, "%s/%s%016" PRIx64, board->directory, board->prefix, board->notice.id);
}

static int write_notice(const struct descriptor *file, struct notice notice)
{
    notice.checksum = checksum(&notice);
    const struct notice copies[COPIES] = {notice, notice};
    ssize_t written = pwrite(descriptor_number(file), copies, sizeof copies, 0);
    return written == FILE_SIZE ? 0 : written < 0 ? errno : ENOSPC;
}

static void take_down(struct board *board)
{
    struct text path = TEXT_ON_STACK(PATH_MAX);
    add_path(&path, board);
    if (board->pin.start)
        unlink(path.data);
    pin_drop(&board->pin);
}

/* Others may read it only once it is locked, so no stranger's lock can be in the way. */
static int put_up(struct board *board)
{
    board->notice.id = board_new_id();
    struct text path = TEXT_ON_STACK(PATH_MAX);
    add_path(&path, board);
    struct descriptor file;
    int error = descriptor_open(&file, AT_FDCWD, path.data, O_RDWR | O_CREAT | O_EXCL, DRAFT_MODE);
    if (error)
        return error;
    if (!(error = lock_range(&file, F_WRLCK, 0, 1)) &&
        !(error = write_notice(&file, board->notice)) &&
        !(error = pin_take(&board->pin, &file, FILE_SIZE)))
        error = fchmod(descriptor_number(&file), POSTED_MODE) == 0 ? 0 : errno;
    descriptor_close(&file);
    if (error) {
        unlink(path.data);
        pin_drop(&board->pin);
    }
    return error;
}

/* ENOENT if the notice is not up, as when systemd has cleared the directory at a logout. */
static int rewrite(const struct board *board)
{
    if (!board->pin.start)
        return ENOENT;
    struct text path = TEXT_ON_STACK(PATH_MAX);
    add_path(&path, board);
    struct descriptor file;
    int error = descriptor_open(&file, AT_FDCWD, path.data, O_WRONLY, 0);
    if (error)
        return descriptor_error_passes(error) ? error : ENOENT;
    error = pin_holds(&board->pin, &file.status) ? write_notice(&file, board->notice) : ENOENT;
    descriptor_close(&file);
    return error;
}

static int post(struct board *board)
{
    const struct notice *notice = &board->notice;
    if (!notice->claim && !notice->waiting_ms && !notice->idle_ms) {
        take_down(board);
        return 0;
    }
    int error = private_may_reach(FILE_SIZE) ? rewrite(board) : EFBIG;
    if (error != ENOENT)
        return error;
    take_down(board);
    return put_up(board);
}

int board_post(struct board *board)
{
    struct guard guard = guard_enter();
    fork_defer();
    int error = post(board);
    fork_allow();
    guard_leave(guard);
    return error;
}

void board_forget(struct board *board)
{
    struct guard guard = guard_enter();
    pin_forget(&board->pin);
    guard_leave(guard);
}

/* ---- Reading ---- */

static bool unpack(const struct descriptor *file, struct notice *notice)
{
    struct notice copies[COPIES];
    if (pread(descriptor_number(file), copies, sizeof copies, 0) != FILE_SIZE)
        return false;
    for (size_t i = 0; i < COPIES; i++) {
        if (copies[i].checksum == checksum(&copies[i])) {
            *notice = copies[i];
            notice->uid = file->status.st_uid;
            notice->command[sizeof notice->command - 1] = '\0';
            return true;
        }
    }
    return false;
}

static int append(struct notices *notices, const struct notice *notice)
{
    enum { STEP = 16 };
    if (notices->count == BOARD_NOTICES_MAX)
        return EUSERS;
    if (notices->count % STEP == 0) {
        struct notice *list = realloc(notices->list, (notices->count + STEP) * sizeof *list);
        if (!list)
            return ENOMEM;
        notices->list = list;
    }
    notices->list[notices->count++] = *notice;
    return 0;
}

static bool is_litter(const struct stat *status)
{
    return status->st_uid == geteuid() && ((status->st_mode & ACCESSPERMS) == POSTED_MODE ||
                                           status->st_mtime + DRAFT_LIFE_S < time(NULL));
}

static int read_entry(const struct descriptor *directory, const char *name, struct notices *notices)
{
    struct descriptor file;
    int error = descriptor_open(&file, descriptor_number(directory), name, O_RDONLY, 0);
    if (error)
        return descriptor_error_passes(error) ? error : 0;
    struct notice notice;
    off_t lock = lock_find(&file, F_RDLCK, 0, 1);
    if (lock == LOCK_NONE && is_litter(&file.status))
        unlinkat(descriptor_number(directory), name, 0);
    else if (lock >= 0 && S_ISREG(file.status.st_mode) && unpack(&file, &notice))
        error = append(notices, &notice);
    descriptor_close(&file);
    return error;
}

/* Not by readdir(), which would take the descriptor for its own. */
static int read_entries(const struct board *board, const struct descriptor *directory,
                        struct notices *notices)
{
    _Alignas(struct dirent64) char entries[4096];
    for (;;) {
        long size = syscall(SYS_getdents64, descriptor_number(directory), entries, sizeof entries);
        if (size <= 0)
            return size ? errno : 0;
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)(entries + at);
            bool is_notice = strncmp(entry->d_name, board->prefix, strlen(board->prefix)) == 0;
            int error = is_notice ? read_entry(directory, entry->d_name, notices) : 0;
            if (error)
                return error;
            at += entry->d_reclen;
        }
    }
}

int board_read(const struct board *board, struct notices *notices)
{
    *notices = (struct notices){0};
    struct guard guard = guard_enter();
    /* With the dot, since the directory may be named through a link. */
    struct text path = TEXT_ON_STACK(PATH_MAX);
    text_format(&path, "%s/.", board->directory);
    struct descriptor directory;
    int error = descriptor_open(&directory, AT_FDCWD, path.data, O_RDONLY | O_DIRECTORY, 0);
    if (!error)
        error = read_entries(board, &directory, notices);
    descriptor_close(&directory);
    guard_leave(guard);
    return error;
}
