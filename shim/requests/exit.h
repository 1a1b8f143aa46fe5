/* The shim's work at exit. */
#pragma once

/* Arranges for it. Call this once the driver has started: handlers run in reverse order, and the
 * shim's thread must stop before the driver does. */
void exit_watch(void);
