/* Finding a job's first process without its help.
 *
 * A launcher written in Go gives its workers the environment that the kernel gave it, and if it is
 * linked statically the shim is never in it at all. So its workers look for it in /proc. */
#pragma once

#include "shim/base/text.h"

/* Follows this process's parents for as long as they were started by this user, with the shim in
 * LD_PRELOAD and this value of CUHEADROOM_LIMIT. Adds a name for the last of them, which may be
 * this process. False, with nothing added, if there is no /proc. */
bool ancestry_name_first(struct text *name, const char *limit);
