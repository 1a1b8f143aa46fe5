/* Work that may never return, such as writing to a file system that has hung.
 *
 * A thread cannot do that. The kernel lets no process end while one of its threads is in a wait
 * that cannot be interrupted, and FUSE, a frozen disk and NFS's write-back all have such waits. So
 * an errand runs in a brief process of its own, which can be left behind. Like posix_spawn's it
 * borrows the job's memory, so nothing is copied. The job gets no SIGCHLD for it, and wait() does
 * not see it. It ends with the job, or when its time is up, if the kernel lets it.
 */
#pragma once

#include <stdbool.h>

/* Gives the calling thread an empty table of descriptors, where Linux can. Otherwise each errand
 * starts by closing its copies of the job's, which makes NFS and FUSE flush those files. The thread
 * has no standard error afterwards. */
void errand_prepare_thread(void);

/*
 * Runs `work`, and returns its result: 0 or an errno value, which is ETIMEDOUT if the time ran out.
 * Call it only on one of the shim's own threads, since it may never return.
 *
 * `work` starts with no descriptors and no umask. It may be killed at any instruction, so it must
 * take no lock. That rules out open() and its kin, which another preloaded library may have
 * wrapped: it uses syscall().
 */
int errand_run(int (*work)(const void *), const void *argument, unsigned seconds);

/* For `work`: shows `visit` each name in an open directory, but for "." and "..". */
void errand_list(int directory, void (*visit)(const char *name, void *), void *context);
