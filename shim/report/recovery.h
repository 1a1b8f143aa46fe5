/* Whether a job has recovered from a refusal, and when it is told if it has not. Pure. */
#pragma once

#include "shim/report/snapshot.h"

/* How long a job has to recover from a failure. The rest of 5 s is for NVML, which starts slowly.
 */
enum { RECOVERY_MS = 3500 };

/* The job at the moment of judging. */
struct progress {
    uint64_t ms;
    const struct snapshot *cards;
    size_t card_count;
    bool launched; /* a kernel, since its latest refusal */
    bool exiting;
    int exit_status;
    bool given_up; /* it has said so, and needs no more time to recover */
};

enum outcome {
    OUTCOME_OPEN,      /* judge it again soon */
    OUTCOME_AT_EXIT,   /* only an exit with an error would show that it mattered */
    OUTCOME_RECOVERED, /* say nothing */
    OUTCOME_FAILED,    /* explain it now */
};

/* Whether the card's latest refusal is told even if the job goes on without the memory. */
bool recovery_is_owed_a_word(const struct snapshot *then);

/* Judges the latest refusal in `then`, the card as it was at that refusal. */
enum outcome recovery_from_refusal(const struct snapshot *then, const struct progress *now);
