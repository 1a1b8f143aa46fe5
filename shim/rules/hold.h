/* How much of what is owed may be really allocated, as time passes and neighbours come and go.
 *
 * Pure. Holding protects the reserve from neighbours, and costs them that memory. */
#pragma once

#include "shim/rules/budget.h"

struct hold {
    uint64_t started_ms; /* when the budget did */
    uint64_t library_ms; /* when a library last took memory */
    uint64_t resumes_ms; /* until then, nothing is held */
    bool yielded; /* it has been let go for a neighbour, which now keeps the card's reserve */
};

/* Whether the process may be about to make its first handle. */
bool hold_is_starting(const struct hold *hold, const struct budget *budget, uint64_t now_ms);

/* Nothing is to be held for a while from now. */
void hold_pause(struct hold *hold, uint64_t now_ms);
bool hold_is_paused(const struct hold *hold, uint64_t now_ms);

/* This process has asked its neighbours for their reserves, and keeps one for them all. */
void hold_take_over(struct hold *hold);

/* The most that is to be held. */
size_t hold_wanted(const struct hold *hold, const struct budget *budget, uint64_t now_ms);

/* How much of `available` may be taken to hold more. */
size_t hold_growth(const struct hold *hold, const struct budget *budget, size_t available);
