/* Living in a process that forks. */
#pragma once

#include <stdbool.h>

/* Between these, fork waits, and so do other threads that call them and this thread's signals. They
 * nest, and must not enclose a call of the driver: it may have fork handlers of its own. They hold
 * back fork once fork_watch() has succeeded, and never vfork or the raw system call. */
void fork_defer(void);
void fork_allow(void);

/* Has `in_child` run in every child from now on. Call it once. */
bool fork_watch(void (*in_child)(void));

/* Whether this process was forked, without exec, from the one that loaded the shim. */
bool fork_is_child(void);
