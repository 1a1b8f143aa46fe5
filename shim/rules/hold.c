#include "shim/rules/hold.h"

/* Libraries make their handles and load their kernels within this long of each other. */
#define STARTING_MS 60000
/* Long enough for a framework to try its next algorithm, or a neighbour to allocate. */
#define PAUSE_MS 2000

bool hold_is_starting(const struct hold *hold, const struct budget *budget, uint64_t now_ms)
{
    return !budget->has_handle && now_ms < hold->started_ms + STARTING_MS;
}

void hold_pause(struct hold *hold, uint64_t now_ms)
{
    hold->resumes_ms = now_ms + PAUSE_MS;
}

bool hold_is_paused(const struct hold *hold, uint64_t now_ms)
{
    return now_ms < hold->resumes_ms;
}

void hold_take_over(struct hold *hold)
{
    if (hold->yielded)
        hold->resumes_ms = 0;
    hold->yielded = false;
}

size_t hold_wanted(const struct hold *hold, const struct budget *budget, uint64_t now_ms)
{
    if (hold_is_paused(hold, now_ms))
        return 0;
    /* Later handles and kernels are small, and a neighbour without the shim cannot ask. */
    bool quiet = budget->has_handle && now_ms >= hold->library_ms + STARTING_MS;
    return quiet && !budget->terms.fixed ? min(budget->owed, budget->size / 4) : budget->owed;
}

size_t hold_growth(const struct hold *hold, const struct budget *budget, size_t available)
{
    /* The neighbour leaves part of its reserve free, and would only have to ask again. */
    return hold->yielded ? minus(available, budget->terms.wanted) : available;
}
