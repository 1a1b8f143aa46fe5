/* The processes under the shim, from the shared state. It only reads, and trusts nothing there. */
#pragma once

/*
 * Prints {"processes": [...], "problems": [{"uid", "message"}...]} and returns the exit status.
 * A process has "uid", "card", "slot", "job", "pid", "command" and its figures; the first three
 * identify it. "job_hex" and "command_hex" are the exact bytes of those two. Root gets every
 * user's, and anyone else their own. `state` may be empty.
 */
int ps_print(const char *state);
