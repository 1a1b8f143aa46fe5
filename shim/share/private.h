/* Opening a user's own directories and files in a place where anybody can write, and putting right
 * what an earlier job, or the user, has left wrong there.
 *
 * Private means a directory of mode 0700, or a file of mode 0600. A file that is to be written must
 * also have only one name. Functions give 0 or an errno value, which is EPERM for something that is
 * not private. `type` is S_IFDIR or S_IFREG.
 */
#pragma once

#include "shim/base/descriptor.h"

#include <sys/types.h>

/* Opens `name` in `parent` for reading, if it is `owner`'s and private. Changes nothing. */
int private_open(struct descriptor *opened, int parent, const char *name, mode_t type, uid_t owner);

/* Opens this user's directory `path`, and the file `name` in it for writing. What is missing is
 * made. A wrong mode is corrected in place, so processes that use the file go on sharing it.
 * Anything else is replaced, but for what another user has put at `path`. */
int private_provide(struct descriptor *file, const char *path, const char *name);

/* Frees a name that has something of this status. A directory is renamed, since what is in it is
 * not ours to delete. Says whether that worked. */
bool private_clear(int parent, const char *name, const struct stat *status);

/* Whether a file may reach this size. Passing `ulimit -f` would kill the job with SIGXFSZ. */
bool private_may_reach(off_t size);
