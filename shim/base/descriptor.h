/* Every file that the shim opens in the job, it opens here; `make lint-layers` checks that.
 *
 * The table of descriptors is the job's. The job may leave 0, 1 and 2 closed and still write to
 * them, and any of its threads may close or replace one of ours at any time. So ours are never 0, 1
 * or 2, they move away from the numbers that the job will be given next, and each use first checks
 * that the number still leads to our file. The kernel cannot check and use in one step, so a job
 * that replaces the descriptor between those two system calls goes unnoticed.
 *
 * These change errno and are cancellation points: see guard.h. */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

/* All zeroes is a closed one. */
struct descriptor {
    int unchecked;      /* read it through descriptor_number() */
    struct stat status; /* of the file when it was opened */
};

/* Like openat(), but it never follows a link at the end of `path`, waits for a FIFO or a lease,
 * takes a terminal, or survives exec. Returns 0 or an errno value. */
int descriptor_open(struct descriptor *descriptor, int parent, const char *path, int flags,
                    mode_t mode);

/* Makes a second descriptor for the same open file. Returns 0 or an errno value. */
int descriptor_copy(struct descriptor *copy, const struct descriptor *descriptor);

/* The number for one system call. If the job has taken it this is -1, and that call fails with
 * EBADF. */
int descriptor_number(const struct descriptor *descriptor);

/* Closes it if it is still ours. Returns 0 or an errno value. */
int descriptor_close(struct descriptor *descriptor);

/* Between these, nothing that is opened becomes 0, 1 or 2, and those that are closed still fail
 * with EBADF. They are for a library that the shim calls and that opens files of its own. */
void descriptors_plug(void);
void descriptors_unplug(void);

/* In a forked child, which lacks the threads that would unplug. */
void descriptors_forget(void);

/* Whether an error says only that the process or the machine was short of something just then. */
bool descriptor_error_passes(int error);

static inline bool is_same_file(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}
