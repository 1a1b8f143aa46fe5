#include "shim/report/trial.h"

#include "shim/report/remedy.h"

/* What a first handle and its first use are taken to need, since the job never got that far. */
#define USUAL_NEED (256 * MiB)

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

/* How much of the reserve the job itself would have left. One that needs all that it took would
 * only have been refused sooner, and one that asks twice is lent a part. */
static uint64_t left_by_job(const struct snapshot *card)
{
    uint64_t reserve = card->trial.reserve;
    if (!remedy_has_done_without(card))
        return card->has_queried ? reserve : 0;
    if (card->lend == LEND_ALL)
        return 0;
    bool borrows = card->lend == LEND_ALWAYS || (card->trial.insists && card->lend != LEND_NEVER);
    return !borrows ? reserve : card->counters[COUNTER_HANDLES] ? reserve / 4 : reserve / 2;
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
    uint64_t room = would_hold_reserve(card, others) ? card->trial.reserve : left_by_job(card);
    return room > card->free && room >= max(failure->allocation_bytes, USUAL_NEED);
}
