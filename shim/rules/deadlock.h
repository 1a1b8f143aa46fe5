/* Processes that wait for each other's memory, and which of them gives up. Pure.
 *
 * Each works from the same notices, so all come to the same answer. */
#pragma once

#include "shim/rules/notice.h"

/* What the waiting processes hold, but for the one whose notice has this id. */
size_t deadlock_waiters_hold(const struct notices *notices, uint64_t except);

/* The process that is to stop waiting, or NULL while any could go on without that. */
const struct notice *deadlock_victim(const struct notices *notices);
