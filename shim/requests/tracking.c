#include "shim/requests/tracking.h"

#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/requests/finish.h"

struct tracked tracking_find(struct holding_key key)
{
    /* The key may also be that of an older holding on another card, which is just ending. */
    struct tracked newest = {0};
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        struct receipt receipt = holdings_find(&card->holdings, key);
        card_unlock(card);
        if (receipt.serial > newest.receipt.serial)
            newest = (struct tracked){card, receipt};
    }
    return newest;
}

void tracking_retain(struct tracked tracked)
{
    if (!tracked.card)
        return;
    card_lock(tracked.card);
    holdings_retain(&tracked.card->holdings, tracked.receipt);
    card_unlock(tracked.card);
}

void tracking_drop(struct tracked tracked)
{
    struct card *card = tracked.card;
    if (!card)
        return;
    card_lock(card);
    struct card_usage before = card_usage(card);
    bool ended = holdings_drop(&card->holdings, tracked.receipt);
    struct card_usage after = card_usage(card);
    /* A stream-ordered block goes back to its pool, which changes no figure. */
    if (ended && after.libraries == before.libraries && tracked.receipt.key.kind != HOLDING_HANDLE)
        loan_freed(&card->epoch.loan);
    if (after.live < before.live)
        timeline_freed(&card->history.timeline, before.live - after.live);
    bool changed = after.all < before.all;
    bool balanced = !changed || card_stays_balanced(card, 0, before.all - after.all);
    card_unlock(card);
    if (!balanced)
        card_rebalance(card, KEEP_AS_IS);
    if (changed)
        request_finish(card);
}
