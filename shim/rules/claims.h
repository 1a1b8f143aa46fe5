/* Who may start on a card, and how much of it is promised to jobs that have not yet taken it. Pure.
 */
#pragma once

#include "shim/rules/notice.h"

#include <stdbool.h>

/* A queueing process that has been silent for this long is stopped, and the others go past it. */
enum { CLAIM_STALE_MS = 10000 };

/* What the job of this notice claims and has yet to take. */
size_t claim_outstanding(const struct notices *notices, const struct notice *claim);

/* How much of `free` is not claimed, but for the claim of `own`. */
size_t claims_room(const struct notices *notices, const struct notice *own, size_t free);

/* How many of the same user's jobs came before `own` and have not started. */
size_t claims_ahead(const struct notices *notices, const struct notice *own, uint64_t now_ms);

/* Whether any other job has a claim, as bars the way to a card in exclusive mode. */
bool claims_any(const struct notices *notices, const struct notice *own);
