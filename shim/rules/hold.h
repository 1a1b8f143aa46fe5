/* How much of what is owed may be really allocated, as time passes and neighbours come and go.
 *
 * Pure. Holding protects the reserve from neighbours, and costs them that memory. */
#pragma once

#include "shim/rules/budget.h"

enum {
    /* Libraries make their handles and load their kernels within this long of each other. */
    HOLD_STARTING_MS = 60000,
    /* Long enough for a framework to try its next algorithm, or a neighbour to allocate. */
    HOLD_PAUSE_MS = 2000,
};

struct hold {
    uint64_t started_ms; /* when the budget did */
    uint64_t library_ms; /* when a library last took memory */
    uint64_t resumes_ms; /* until then, nothing is held */
    bool yielded; /* it has been let go for a neighbour, which now keeps the card's reserve */
};

/* Whether the process may be about to make its first handle. */
bool hold_is_starting(const struct hold *hold, const struct budget *budget, uint64_t now_ms);

static inline bool hold_is_paused(const struct hold *hold, uint64_t now_ms)
{
    return now_ms < hold->resumes_ms;
}

/* This process has asked its neighbours for their reserves, and keeps one for them all. */
static inline void hold_take_over(struct hold *hold)
{
    if (hold->yielded)
        hold->resumes_ms = 0;
    hold->yielded = false;
}

/* The most that is to be held. */
size_t hold_wanted(const struct hold *hold, const struct budget *budget, uint64_t now_ms);

/* How much of `available` may be taken to hold more. */
size_t hold_growth(const struct hold *hold, const struct budget *budget, size_t available);
