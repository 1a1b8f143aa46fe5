/* Entering the job's interpreter, and leaving it as it was found. */
#pragma once

#include <stdbool.h>

/* See python_is_live(). The rest may be called only once this has been true. */
bool interpreter_is_live(void);

/* Whether this thread holds the GIL or, in a free-threaded build, is attached. Once the job has
 * made a sub-interpreter, CPython cannot tell, and this is true on every thread. */
bool interpreter_may_be_held_here(void);

/* Takes the GIL and, if `proceed` then agrees, calls a function of reclaim.py. False if it was not
 * called or raised. Only for a thread that can be spared: it may wait for ever, and a finalising
 * interpreter may end it. */
bool interpreter_call(const char *function, bool (*proceed)(void *), void *argument,
                      long long *result);
