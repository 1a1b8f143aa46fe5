/* The machine's cards and all their processes, as NVML has them. It does not start CUDA. */
#pragma once

/*
 *     cuheadroom-ctl census UUID...
 *
 * Prints a list of cards and returns the exit status. A card has "card", "name", "mode", "total",
 * "free" and "processes", each with "pid", "memory" (0 if not known), "command" and "command_hex".
 * Those that NVML numbers come first, and have an "index". Then come those that are named, again
 * or for the first time: a slice of a card has no number.
 */
int census_print(int count, char **uuids);
