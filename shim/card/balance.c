#include "shim/card/balance.h"

#include "shim/base/clock.h"
#include "shim/card/accounts.h"
#include "shim/card/activity.h"
#include "shim/card/history.h"
#include "shim/card/idle.h"
#include "shim/card/reserve.h"
#include "shim/card/yield.h"

/* The card on which the job has most. Frameworks touch cards that they never use, and a reserve on
 * each of those would be taken from the ranks that do. */
static struct card *_Atomic busiest;

static struct card *elect(struct card *holder)
{
    struct card *winner = holder;
    /* With a margin, or cards that are used alike would pass the reserve to and fro. */
    size_t to_beat = holder ? holder->accounts.claim + holder->accounts.claim / 8 : 0;
    for (struct card *card = cards_first(); card; card = card->next) {
        size_t claim = card->accounts.claim;
        if (card != holder && claim > to_beat) {
            winner = card;
            to_beat = claim;
        }
    }
    return winner;
}

/* Says whether the reserve has moved from one card to another. */
static bool hold_election(void)
{
    struct card *holder = busiest;
    struct card *winner = elect(holder);
    return winner != holder && atomic_compare_exchange_strong(&busiest, &holder, winner) && holder;
}

bool card_has_reserve(const struct card *card)
{
    const struct epoch *epoch = &card->epoch;
    return epoch->started && card->wanted && activity != ACTIVITY_DORMANT &&
           (epoch->budget.has_handle || (card == busiest && epoch->has_allocated));
}

static size_t wanted(const struct card *card)
{
    const struct epoch *epoch = &card->epoch;
    return card_has_reserve(card) ? hold_wanted(&epoch->hold, &epoch->budget, clock_ms()) : 0;
}

static bool lacks_reserve(const struct card *card)
{
    /* What is owed on a crowded card grows back when a neighbour leaves. */
    struct budget whole = card->epoch.budget;
    whole.owed = whole.size = card->wanted;
    return card_has_reserve(card) &&
           card->reserve.held < whole_grains(hold_wanted(&card->epoch.hold, &whole, clock_ms()));
}

bool card_watch(struct card *card)
{
    if (card->bell.stance != STANCE_EMPTY)
        card_may_keep(card); /* it may have ceased to be starting */
    size_t want = wanted(card);
    return share_watch(card_share(card), want, lacks_reserve(card)) ||
           (card_has_reserve(card) && card->reserve.held > want);
}

bool card_is_unbalanced(struct card *card)
{
    return lacks_reserve(card) || (card_has_reserve(card) &&
                                   share_hold(card_share(card), wanted(card)) < card->reserve.held);
}

/* The job can take its idle blocks back unmeasured, so they are not room that the driver has. */
static size_t least_to_hold(const struct card *card)
{
    struct budget in_use = card->epoch.budget;
    in_use.spare = max(in_use.owed, minus(in_use.spare, card_usage(card).idle));
    return budget_to_hold(&in_use);
}

/* Returns how much should be held, which is less than what is if plain chunks must go. */
static size_t adjust_reserve(struct card *card, size_t keep)
{
    struct epoch *epoch = &card->epoch;
    const struct reserve *reserve = &card->reserve;
    size_t want = reserve->held && !card_may_keep(card) ? 0 : wanted(card);
    size_t allowed = min(want, share_hold(card_share(card), want));
    size_t target = max(keep == KEEP_AS_IS ? reserve->held : keep, least_to_hold(card));
    target = min(target, allowed);
    reserve_release(card, target);
    size_t growth = hold_growth(&epoch->hold, &epoch->budget, card_available(card));
    if (!card->rooms.open && card_may_hold(card))
        reserve_grow(card, min(target, reserve->held + growth));
    bool whole = reserve->held >= whole_grains(allowed);
    epoch->hold.yielded &= !(whole && want);
    epoch->balanced_at = whole ? want + 1 : 0;
    return target;
}

/* Says whether the other cards must follow. */
static bool rebalance(struct card *card, size_t keep)
{
    bool moved = false;
    for (bool again = true; again;) {
        card_lock(card);
        bool measured = card_measure(card);
        bool has_excess = !idle_follow_gate(card) && card_usage(card).idle;
        moved |= hold_election();
        size_t target = measured && card->epoch.started ? adjust_reserve(card, keep) : SIZE_MAX;
        if (!card->rooms.rescues)
            card->rooms.let_go = 0;
        card_publish(card);
        card_finish_yielding(card);
        card_unlock(card);

        /* These wait for the device. */
        again = has_excess && idle_evict(card, POOL_EVICT_IDLE, GATE_TIDY);
        again |= reserve_free_plain(card, target, GATE_TIDY);
    }
    return moved;
}

static bool has_budget(struct card *card)
{
    card_lock(card);
    bool started = card->epoch.started;
    card_unlock(card);
    return started;
}

void cards_rebalance(void)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (struct card *card = cards_first(); card; card = card->next)
            moved |= has_budget(card) && rebalance(card, KEEP_AS_IS);
    }
}

void card_rebalance(struct card *card, size_t keep)
{
    if (rebalance(card, keep))
        cards_rebalance();
}

bool card_stays_balanced(struct card *card, size_t taken, size_t freed)
{
    if (!card_is_roomy(card, taken) || card->rooms.open || gate_is_closed_for(CLOSED_UNTENDED))
        return false;
    card->accounts.free = min(card->accounts.free - taken + freed, card->total);
    card_recount(card);
    struct card *holder = busiest;
    if (elect(holder) != holder || card->epoch.balanced_at != wanted(card) + 1 ||
        (!idle_follow_gate(card) && card_usage(card).idle))
        return false;
    card_publish_soon(card);
    return true;
}
