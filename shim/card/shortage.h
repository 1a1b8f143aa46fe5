/* When the host has no memory for the record of a card, a context, a pool or a mapping.
 *
 * With no limit the shim does without the record, and the driver simply answers. Under a limit that
 * would let the request ignore the job's other processes, so it waits a moment and is then refused:
 *
 *     struct shortage shortage = shortage_watch();
 *     while (!(card = card_of(device)) && shortage_wait(&shortage))
 *         continue;
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct shortage {
    uint64_t deadline_ms;
    bool lasts; /* the wait was in vain */
};

/* This thread has just failed to allocate a record. */
void shortage_note(void);

/* Forgets what this thread has noted so far. */
struct shortage shortage_watch(void);

/* Says whether to try again, after a pause. Call it with no lock held. */
bool shortage_wait(struct shortage *shortage);
