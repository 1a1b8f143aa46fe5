/*
 * One card's file of records (record.h): finding it safely, owning a slot, reading the others.
 *
 * The kernel says who is alive, through the slots' locks (lock.h). Each use opens the file anew,
 * and no descriptor stays in the job.
 *
 * Nothing here waits for a lock. Functions that return int give 0 or an errno value.
 */
#pragma once

#include "shim/share/lock.h"
#include "shim/share/record.h"

#include <limits.h>
#include <sys/types.h>

struct ledger {
    char state[PATH_MAX]; /* absolute, since the job may change directory */
    char name[sizeof RECORD_FILE_PREFIX + (size_t)2 * RECORD_UUID_BYTES];

    struct pin pin;
    unsigned slot; /* while that pins it */
};

/* Says where the file is, and touches nothing. */
void ledger_init(struct ledger *ledger, const char *state, const unsigned char *uuid);

/*
 * Opens the file for one use; the caller closes `*fd`. If this process has no slot in it, because
 * this is the first use or the file was removed, it takes one and starts it with `record`.
 */
int ledger_open(struct ledger *ledger, const struct record *record, int *fd);

/* Any process that starts to read after this has returned sees `record`. */
int ledger_write(const struct ledger *ledger, int fd, const struct record *record);

/* Gives the slot up. */
void ledger_leave(struct ledger *ledger);

/* In a forked child: forgets the slot, which stays the parent's. */
void ledger_forget(struct ledger *ledger);

/* Opens `name` in the directory `parent` if it is a private `type` (S_IFDIR, S_IFREG) of `owner`.
 */
int ledger_open_private(int parent, const char *name, int flags, mode_t type, uid_t owner, int *fd);

/*
 * Calls `visit` with each living process's record, in slot order. EBADMSG means that the record of
 * one was damaged and the rest were visited. It trusts nothing in the file.
 */
int ledger_read(int fd, void (*visit)(unsigned slot, const struct record *record, void *context),
                void *context);

/* What an error from this module says about the user's directory. */
const char *ledger_strerror(int error);
