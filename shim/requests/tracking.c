#include "shim/requests/tracking.h"

#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/requests/finish.h"

struct tracked tracking_find(struct holding_key key)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        struct receipt receipt = holdings_find(&card->holdings, key);
        card_unlock(card);
        if (receipt.serial)
            return (struct tracked){card, receipt};
    }
    return (struct tracked){0};
}

void tracking_retain(struct tracked tracked)
{
    if (!tracked.card)
        return;
    card_lock(tracked.card);
    holdings_retain(&tracked.card->holdings, tracked.receipt);
    card_unlock(tracked.card);
}

void tracking_map(struct tracked physical, CUdeviceptr address, size_t size)
{
    if (!physical.card)
        return;
    card_lock(physical.card);
    holdings_map(&physical.card->holdings, physical.receipt, address, size);
    card_unlock(physical.card);
}

/* The card's libraries had `libraries` bytes until the job's `freed` went. Says whether any did. */
static bool note_freed(struct card *card, size_t libraries, size_t freed)
{
    if (freed) {
        loan_freed(&card->epoch.loan);
        timeline_freed(&card->history.timeline, freed);
    }
    return freed || libraries != card_usage(card).libraries;
}

static void after_freeing(struct card *card)
{
    card_rebalance(card, KEEP_AS_IS);
    request_finish(card);
}

void tracking_drop(struct tracked tracked)
{
    struct card *card = tracked.card;
    if (!card)
        return;
    card_lock(card);
    size_t libraries = card_usage(card).libraries;
    bool changed = note_freed(card, libraries, holdings_drop(&card->holdings, tracked.receipt));
    card_unlock(card);
    if (changed)
        after_freeing(card);
}

void tracking_unmap(CUdeviceptr address, size_t size)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        size_t libraries = card_usage(card).libraries;
        bool changed = note_freed(card, libraries, holdings_unmap(&card->holdings, address, size));
        card_unlock(card);
        if (changed)
            after_freeing(card);
    }
}
