/* What a process tells all the others on a card, whoever's they are: that it claims room, waits for
 * room, or is idle. shim/share/board.h says how it gets there.
 *
 * Sizes are bytes, and times are milliseconds on clock_ms(). Nothing in another user's notice can
 * be trusted but `uid`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum claim_state {
    CLAIM_NONE, /* with a `claim`: the process is of that claim's job, and has `taken` this much */
    CLAIM_QUEUED,   /* it has a place in its user's queue */
    CLAIM_STARTING, /* it claims the room, and still has that place */
    CLAIM_GRANTED,
};

struct notice {
    uint64_t checksum; /* record_hash() of all that follows it */
    uint64_t id;       /* random */
    uint64_t uid;      /* the reader sets it, from the file's owner */
    uint64_t pid;      /* as the process sees it */

    uint64_t claim; /* random, and the same in all of a job's notices; 0 for none */
    uint64_t claim_state;
    uint64_t need;
    uint64_t taken;      /* the most that this process has had */
    uint64_t ticket;     /* when the job came, counted from the machine's start */
    uint64_t renewed_ms; /* when it last showed that it is still queueing */

    uint64_t waiting_ms; /* since when; 0 if it is not */
    uint64_t asked;      /* by the call that waits; 0 if that names no size */
    uint64_t holds;      /* all that the process has on the card */
    uint64_t lacks;      /* what it would still be short of if all that do not wait were gone */

    uint64_t idle_ms; /* since when; 0 if it is not */

    uint64_t unused[13]; /* zero when written, ignored when read */
    char command[32];
};

/* The notices on one card. */
struct notices {
    struct notice *list;
    size_t count;
};
