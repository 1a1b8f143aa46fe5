/*
 * A file that belongs to one process and is replaced atomically.
 *
 * It never takes a name from a file with content that another process wrote, now or in an earlier
 * run. Process ids are reused and differ between containers, so ownership rests on the file
 * system's own exclusion, and on a random id near the start of the content. No descriptor is kept.
 * The caller serialises calls on one file.
 */
#pragma once

#include <limits.h>
#include <stddef.h>

enum { FILE_HEAD = 128 }; /* the content must show the id within this many bytes */

struct file {
    char id[17];         /* 16 hex digits; empty until file_start */
    char path[PATH_MAX]; /* the name that it has; empty until one is claimed */
};

/* Gives the file a new id and no name. */
void file_start(struct file *file);

/*
 * Replaces the content, first claiming `wanted` if need be. When that name is another's, the
 * process id goes before its extension, or failing that the random id. Returns 0 or an errno value.
 */
int file_replace(struct file *file, const char *wanted, const char *content, size_t length);
