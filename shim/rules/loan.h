/* Lending the reserve to the job: when a request beyond the offer is granted all the same.
 *
 * Pure. Judging changes nothing, so a request can be judged again after room has been made. It is
 * recorded once, when its outcome is known. */
#pragma once

#include "shim/rules/budget.h"

enum {
    /* Emptying a cache waits for the device, so the second try can come seconds after the first. */
    LOAN_RETRY_MS = 5000,
    /* How many threads' last refusals are remembered. More could not each be lent a useful part. */
    LOAN_REFUSALS = 32,
};

enum loan_state {
    LOAN_CLOSED,
    LOAN_OPEN, /* since a retry, until the job's next free or refusal */
};

struct refused {
    size_t asked; /* 0 for none */
    uint64_t ms;
    uintptr_t thread;
    bool emptying; /* the allocator retries, and the thread has asked for nothing since */
};

/* All zeroes is a job that has never been refused. */
struct loan {
    enum loan_state state;
    bool has_seen_retry; /* by a caller that was not known to */
    size_t scraps_until; /* tiny requests are lent unasked up to this much `live`; 0 until one is */
    struct refused refused[LOAN_REFUSALS];
};

/* One request of the job's. */
struct ask {
    size_t asked; /* the size as the job gave it, by which a retry is known */
    size_t bytes; /* what it will take from the card */
    uint64_t now_ms;
    bool last_chance; /* the job cannot retry now, as during capture */
    uintptr_t thread;
    struct treatment caller;
};

enum verdict { VERDICT_GRANT, VERDICT_LEND, VERDICT_REFUSE };

/* Whether the caller is expected to ask again if it is refused. */
static inline bool loan_expects_retry(const struct loan *loan, const struct ask *ask)
{
    return ask->caller.retries || loan->has_seen_retry;
}

/* Whether the job was just refused this size, and so has emptied its cache and needs the memory. */
bool loan_is_retry(const struct loan *loan, const struct ask *ask);

enum verdict loan_judge(const struct loan *loan, const struct budget *budget,
                        const struct ask *ask);

/* Call it with the budget that the request was judged by. That may learn that the job retries. */
void loan_record(struct loan *loan, struct budget *budget, const struct ask *ask, bool refused);

/* The job has freed something. */
static inline void loan_freed(struct loan *loan)
{
    loan->state = LOAN_CLOSED;
}
