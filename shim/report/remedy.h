/* The settings that would let a failed call through. Pure. */
#pragma once

#include "shim/base/size.h"
#include "shim/report/facts.h"

/* Variables to set together. With none, no setting helps. */
struct remedy {
    struct assignment {
        const char *variable; /* lives for ever */
        char value[sizeof(struct uuid_text)];
    } settings[3];
    size_t count;
    uint64_t reserve; /* if CUHEADROOM_RESERVE is among them; else 0 */
};

struct remedy remedy_of(const char *variable, const char *value);

/* The same for a process that only observes, where no setting of ours has an effect until it ends.
 */
struct remedy remedy_after_trial(struct remedy remedy);

/* Whether the job was refused something that a card could hold, and went on. */
bool remedy_has_done_without(const struct snapshot *card);

/* The most that a handle or a first kernel is known to need on a card of that size. */
uint64_t remedy_library_need(uint64_t total);

/* For a refusal of what the card could have given. */
struct remedy remedy_for_withheld(const struct snapshot *card);

/* For a library that lacked room: keeps more from the job, if the job can do with less. */
struct remedy remedy_for_library(const struct failure *failure);

/* For the same, where other processes hold `others` bytes, which is most of the card. */
struct remedy remedy_beside_neighbours(const struct failure *failure, uint64_t others);

/* A limit that, as size_format() prints it, lets the failed allocation through with no other
 * setting changed; or 0 if the card has no room for both that and the reserve. */
uint64_t remedy_limit_needed(const struct failure *failure);
