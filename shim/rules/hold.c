#include "shim/rules/hold.h"

bool hold_is_starting(const struct hold *hold, const struct budget *budget, uint64_t now_ms)
{
    return !budget->has_handle && now_ms < hold->started_ms + HOLD_STARTING_MS;
}

size_t hold_wanted(const struct hold *hold, const struct budget *budget, uint64_t now_ms)
{
    if (hold_is_paused(hold, now_ms))
        return 0;
    /* Later handles and kernels are small, and a neighbour without the shim cannot ask. */
    bool quiet = budget->has_handle && now_ms >= hold->library_ms + HOLD_STARTING_MS;
    return quiet && !budget->terms.fixed ? min(budget->owed, budget->size / 4) : budget->owed;
}

size_t hold_growth(const struct hold *hold, const struct budget *budget, size_t available)
{
    /* The neighbour leaves part of its reserve free, and would only have to ask again. */
    return hold->yielded ? minus(available, budget->terms.wanted) : available;
}
