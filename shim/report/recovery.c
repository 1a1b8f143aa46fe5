#include "shim/report/recovery.h"

/* Between its two tries an allocator empties its cache, which waits for the slowest rank. */
enum { EMPTYING_MS = 60000 };

static const struct snapshot *find_card(const struct progress *now, int ordinal)
{
    for (size_t i = 0; i < now->card_count; i++)
        if (now->cards[i].ordinal == ordinal)
            return &now->cards[i];
    return NULL;
}

static uint64_t successes(const struct snapshot *card)
{
    const uint64_t *count = card->counters;
    return count[COUNTER_HITS] + count[COUNTER_MISSES] + count[COUNTER_HANDLES] +
           count[COUNTER_RESCUED];
}

bool recovery_is_owed_a_word(const struct snapshot *then)
{
    const struct refusal *refusal = &then->refusals.latest;
    return refusal->withheld && refusal->last_try && !refusal->probe;
}

static bool has_recovered(const struct snapshot *then, const struct snapshot *card,
                          const struct progress *now)
{
    /* Once a library has needed the reserve, the card could not have served them both. */
    if (recovery_is_owed_a_word(then))
        return !card->refusals.withheld.bytes ||
               card->counters[COUNTER_RESCUED] > then->counters[COUNTER_RESCUED];
    /* A job that dies of a refusal may launch a last few kernels on its way out. */
    bool is_dying = now->exiting && now->ms < then->refusals.latest.ms + RECOVERY_MS;
    return successes(card) > successes(then) || (now->launched && !is_dying);
}

enum outcome recovery_from_refusal(const struct snapshot *then, const struct progress *now)
{
    const struct refusal *refusal = &then->refusals.latest;
    const struct snapshot *card = find_card(now, then->ordinal);
    if (!card || has_recovered(then, card, now))
        return OUTCOME_RECOVERED;
    if (now->exiting)
        return now->exit_status != 0 || (refusal->withheld && !refusal->probe) ? OUTCOME_FAILED
                                                                               : OUTCOME_RECOVERED;
    if (refusal->probe)
        return OUTCOME_AT_EXIT;
    uint64_t patience = !refusal->last_try ? EMPTYING_MS : now->given_up ? 0 : RECOVERY_MS;
    return now->ms >= refusal->since_ms + patience ? OUTCOME_FAILED : OUTCOME_OPEN;
}
