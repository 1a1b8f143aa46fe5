#include "shim/report/trial.h"

#include "shim/report/remedy.h"

/* The job sized its request by the total, and the same fraction of a smaller one would have fitted
 * beside the reserve. */
static bool would_ask_for_less(const struct failure *failure)
{
    const struct snapshot *card = &failure->card;
    double fraction = (double)failure->allocation_bytes / (double)card->total;
    return card->has_queried && fraction >= 0.5 && fraction <= 1 &&
           fraction * (double)card->trial.shown_total <=
               (double)minus(card->free, card->trial.reserve);
}

/* A job that needs all that it took would only have been refused sooner. */
static bool would_leave_reserve(const struct snapshot *card)
{
    if (card->lend == LEND_ALL && remedy_has_done_without(card))
        return false;
    return card->has_queried || remedy_has_done_without(card);
}

/* A reserve is held from the first allocation or handle, against those who come after that. */
static bool would_hold_reserve(const struct snapshot *card, uint64_t others)
{
    return (card->peak || card->counters[COUNTER_HANDLES]) && others > card->taken;
}

bool trial_would_cure(const struct failure *failure, uint64_t others)
{
    const struct snapshot *card = &failure->card;
    if (card->total == 0)
        return false;
    if (card->trial.caches > (failure->refused ? 1 : 0))
        return failure->allocation_bytes <= card->free + card->live;
    if (failure->refused)
        return would_ask_for_less(failure);
    bool has_reserve = would_leave_reserve(card) || would_hold_reserve(card, others);
    return has_reserve && card->trial.reserve > max(card->free, failure->allocation_bytes);
}
