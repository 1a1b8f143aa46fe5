/* Every user's notices, on every card that has one. */
#pragma once

/*
 * Prints {"notices": [...], "whole": BOOLEAN} and returns the exit status. A notice has "card",
 * "uid", "pid", "command", "command_hex", and those of these that apply:
 *
 *     "claimed"               what its job claims and has yet to take
 *     "need", "place"         it queues; 1 is next of its user's jobs, and 0 is for a stopped one
 *     "waiting_ms", "asked"   for how long a call has waited, and for what; 0 if it names no size
 *     "idle_ms"               for how long it has been idle
 *
 * `state` may be empty.
 */
int notices_print(const char *state);
