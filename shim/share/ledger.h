/*
 * One card's file of records (record.h): owning a slot in it, and reading the others.
 *
 * The kernel says who is alive, through the slots' locks (lock.h). Each use opens the file anew,
 * and no descriptor stays in the job. A use that has no descriptor, because none was left or the
 * job has closed it, goes through the pin's mapping instead.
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
    unsigned slot; /* RECORD_SLOTS unless that pins one */
};

/* The ways to the file during one use. */
struct ledger_use {
    struct descriptor file; /* its status is known even if it is not open */
    const struct pin *pin;  /* NULL if the process has no slot */
    bool is_empty;          /* there is no file to read, or none that could ever be used */
    uint64_t pid_space;     /* the reader's */
};

/* Says where the file is, and touches nothing. */
void ledger_init(struct ledger *ledger, const char *state, const unsigned char *uuid);

/* This process's value for a record's field of that name. */
uint64_t ledger_pid_space(void);

/*
 * Begins a use, which ledger_close() ends. If this process has no slot in the file, because this is
 * the first use or the file was removed, it takes one and starts it with `record`. An error says
 * why it has none; it may still be able to read.
 */
int ledger_open(struct ledger *ledger, const struct record *record, struct ledger_use *use);
void ledger_close(struct ledger_use *use);

/* Whether this process still has its slot. If so, gives the file's status. It opens nothing. */
bool ledger_glance(const struct ledger *ledger, struct stat *status);

/* Any process that starts to read after this has returned sees `record`. */
int ledger_write(const struct ledger *ledger, const struct ledger_use *use,
                 const struct record *record);

/* Whether this process's slot has a whole record. */
bool ledger_is_intact(const struct ledger *ledger, const struct ledger_use *use);

/* Gives the slot up. */
void ledger_leave(struct ledger *ledger);

/* In a forked child: forgets the slot, which stays the parent's. */
void ledger_forget(struct ledger *ledger);

/*
 * Calls `visit` with each living process's record, in slot order. EBADMSG means that the record of
 * one was damaged and the rest were visited; any other error, that some may have been missed. With
 * no descriptor, a dead process of another container or of release 0.1.0 passes for a living one.
 * It trusts nothing in the file.
 */
int ledger_read(const struct ledger_use *use,
                void (*visit)(unsigned slot, const struct record *record, void *context),
                void *context);

/* What an error from this module says about the user's directory. */
const char *ledger_strerror(int error);
