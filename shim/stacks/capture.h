/* Finding out who is asking for memory. */
#pragma once

#include "shim/base/settings.h"
#include "shim/stacks/stack.h"

/* Stacks are kept only for the report. */
static inline bool stacks_wanted(void)
{
    return settings()->stacks && settings()->report[0];
}

/* The calling thread's stack: its native frames, up to the interpreter if Python called them, and
 * then Python's. Never NULL. It unwinds and asks the loader, so hold no card's lock. It takes no
 * GIL, and preserves errno. */
const struct stack *stack_capture(void);
