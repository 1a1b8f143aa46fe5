/* Locks on ranges of a file, by which the kernel tells one process that another is alive.
 *
 * A lock lasts as long as its open file description. A *pin* keeps that open with a mapping that
 * nobody touches and children do not inherit. So the job cannot close it, a truncated file cannot
 * raise SIGBUS, and exit, exec and kill -9 all end it.
 *
 * Nothing here waits. Functions that return int give 0 or an errno value. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `type` is F_RDLCK or F_WRLCK. */
int lock_range(int fd, short type, off_t start, off_t length);

/* Where another description has a lock that would stand in the way of that one; or -1. A length of
 * 0 means all the rest. */
off_t lock_find(int fd, short type, off_t start, off_t length);

/* All zeroes pins nothing. */
struct pin {
    void *page;
    int fd; /* -1, but on file systems where a mapping does not keep the lock (overlayfs) */
    dev_t device;
    ino_t inode;
};

/* Makes the locks taken through `fd` outlast it. If this fails, drop the pin. */
int pin_take(struct pin *pin, int fd);

/* Whether the pin still has its locks in the file that has just been opened as `fd`. */
bool pin_holds(struct pin *pin, int fd);

void pin_drop(struct pin *pin);

/* In a forked child: forgets the locks, which stay the parent's. */
void pin_forget(struct pin *pin);
