#include "shim/policy/follow.h"

#include "shim/policy/settle.h"

struct followed follow_find(struct holding_key key)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        struct receipt receipt = holdings_find(&card->holdings, key);
        card_unlock(card);
        if (receipt.serial)
            return (struct followed){card, receipt};
    }
    return (struct followed){0};
}

void follow_retain(struct followed followed)
{
    if (!followed.card)
        return;
    card_lock(followed.card);
    holdings_retain(&followed.card->holdings, followed.receipt);
    card_unlock(followed.card);
}

void follow_map(struct followed physical, CUdeviceptr address, size_t size)
{
    if (!physical.card)
        return;
    card_lock(physical.card);
    holdings_map(&physical.card->holdings, physical.receipt, address, size);
    card_unlock(physical.card);
}

/* Unlocks the card, whose libraries had `libraries` bytes until the job's `freed` went. */
static void leave(struct card *card, size_t libraries, size_t freed)
{
    if (freed) {
        budget_freed(&card->budget);
        timeline_freed(&card->timeline, freed);
    }
    if (freed || libraries != card_usage(card).libraries)
        settle_afresh(card);
    settle_leave(card);
}

void follow_drop(struct followed followed)
{
    struct card *card = followed.card;
    if (!card)
        return;
    card_lock(card);
    size_t libraries = card_usage(card).libraries;
    leave(card, libraries, holdings_drop(&card->holdings, followed.receipt));
}

void follow_unmap(CUdeviceptr address, size_t size)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        size_t libraries = card_usage(card).libraries;
        leave(card, libraries, holdings_unmap(&card->holdings, address, size));
    }
}
