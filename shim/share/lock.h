/* Locks on ranges of a file, by which the kernel tells one process that another is alive.
 *
 * A lock lasts as long as its open file description. A *pin* keeps that open with a mapping that
 * only the kernel touches and children do not inherit. So the job cannot close it, a truncated file
 * cannot raise SIGBUS, and exit, exec and kill -9 all end it. A child would inherit the descriptor,
 * so defer fork from before it is opened until it is closed.
 *
 * Nothing here waits. Functions that return int give 0 or an errno value. */
#pragma once

#include "shim/base/descriptor.h"

#include <stdbool.h>
#include <sys/types.h>

/* `type` is F_RDLCK or F_WRLCK. */
int lock_range(const struct descriptor *file, short type, off_t start, off_t length);

enum { LOCK_NONE = -1, LOCK_UNKNOWN = -2 };

/* Where another description has a lock that would stand in the way of that one; or one of the
 * above. A length of 0 means all the rest. */
off_t lock_find(const struct descriptor *file, short type, off_t start, off_t length);

/* All zeroes pins nothing. */
struct pin {
    char *start;
    size_t length;
    struct descriptor file; /* open only where a mapping does not keep the lock (overlayfs) */
};

/* Makes the locks taken through `file` outlast it, and maps `length` bytes. If this fails, drop the
 * pin. */
int pin_take(struct pin *pin, const struct descriptor *file, size_t length);

/* Whether the pin still has its locks, in the file that has this status. */
bool pin_holds(const struct pin *pin, const struct stat *status);

/* Read and write the mapped bytes, with no descriptor. ENODATA means that the file ends before
 * their page. */
int pin_read(const struct pin *pin, void *bytes, size_t size, off_t offset);
int pin_write(const struct pin *pin, const void *bytes, size_t size, off_t offset);

void pin_drop(struct pin *pin);

/* In a forked child: forgets the locks, which stay the parent's. */
void pin_forget(struct pin *pin);
