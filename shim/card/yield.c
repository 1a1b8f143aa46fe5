#include "shim/card/yield.h"

#include "shim/base/clock.h"
#include "shim/card/accounts.h"

void card_pause(struct card *card)
{
    hold_pause(&card->epoch.hold, clock_ms());
}

bool card_is_paused(const struct card *card)
{
    return hold_is_paused(&card->epoch.hold, clock_ms());
}

static enum stance stance_of(const struct card *card)
{
    const struct epoch *epoch = &card->epoch;
    bool starting = card->wanted && hold_is_starting(&epoch->hold, &epoch->budget, clock_ms());
    return starting ? STANCE_STARTING : STANCE_SETTLED;
}

static bool stand(struct card *card)
{
    bool asked = bell_stand(&card->bell, stance_of(card));
    if (asked) {
        card->epoch.hold.yielded = true;
        card_pause(card);
    }
    return asked;
}

bool card_may_keep(struct card *card)
{
    if (card_is_paused(card))
        return false;
    if (card->bell.stance == stance_of(card) || !stand(card))
        return true;
    card_finish_yielding(card);
    return false;
}

bool card_is_asked(struct card *card)
{
    return card->bell.stance != STANCE_EMPTY && stand(card);
}

void card_finish_yielding(struct card *card)
{
    if (card->bell.stance != STANCE_EMPTY && card_is_paused(card) && !card->reserve.held &&
        !card->gate.frees && !card_usage(card).idle) {
        bell_withdraw(&card->bell);
        card->aging.active = false; /* so that the next idle block is announced */
    }
}
