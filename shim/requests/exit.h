/* The shim's work at exit.
 *
 * A signal handler may call exit() at any instruction. So that work calls neither malloc nor the
 * driver, leaves the loader alone if a handler may be running, and gives up on a card's lock after
 * a second. */
#pragma once

/* Arranges for it. Call this once the driver has started: handlers run in reverse order, and the
 * shim's thread must stop before the driver does. */
void exit_watch(void);
