/* Queueing for room on one of several cards, and claiming it. `cuheadroom run --need` and a process
 * with CUHEADROOM_NEED both do it so. It needs no context, and no lock that a stranger could keep:
 * a job posts its claim and then reads the others', so of two that race at least one sees the
 * other. A claim lasts as long as this process, or until it is withdrawn. */
#pragma once

#include "shim/share/board.h"

/* The job's processes find their claim's number here. */
#define CLAIM_VARIABLE "_CUHEADROOM_CLAIM"

enum { CLAIM_POLL_US = 100 * 1000 };

/* Fill in the first two fields, and leave the rest zero. */
struct candidate {
    unsigned char uuid[RECORD_UUID_BYTES];
    size_t need;

    struct board board;
    /* As last seen. The room is not measured while others are ahead. */
    size_t ahead;
    size_t room;
};

struct claim {
    struct candidate *candidates;
    size_t count;
    uint64_t id;
    void *nvml;
    struct candidate *chosen;
    bool contested; /* the last try was undecided: another job was ahead, or tried at the same time
                     */
};

/* Joins the queue of each candidate. The last three are the job's: see struct notice. Returns
 * NULL, or else why no claim can be made here. Withdraw it either way, unless it is confirmed. */
const char *claim_queue(struct claim *claim, const char *state, uint64_t ticket, uint64_t pid,
                        const char *command);

/* Claims the room, on the roomiest card that has it, if it is this job's turn. Never waits. */
bool claim_try(struct claim *claim);

/* Whether to try again. Even a job that may not wait lets others finish starting. */
bool claim_has_patience(const struct claim *claim, uint64_t waited_ms, uint64_t patience_ms);

/* The job has started, so the next may. */
void claim_confirm(struct claim *claim);

void claim_withdraw(struct claim *claim);
