/* Installed under the name `cuheadroom`, this program starts the command, which is in Python.
 *
 * `cuheadroom run` must give the job what it was given itself, and by the time that any Python code
 * runs that is lost: the interpreter ignores SIGPIPE and SIGXFSZ, and a wrapper such as pyenv's
 * rewrites PATH. So it is noted here first, in variables that scripts/cuheadroom_cli/inherited.py
 * reads:
 *
 *   _CUHEADROOM_SIGNALS    the ignored signals and the blocked ones, as "13,25,;10,"
 *   _CUHEADROOM_ENTRY_n    each entry of the environment, from 0
 */
#pragma once

/* If this program's file has that name, runs `cuheadroom-python` beside it and does not return. */
void launch_if_command(char **argv);
