#include "shim/room/room.h"

#include "shim/base/clock.h"
#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/card/idle.h"
#include "shim/room/source.h"

static bool draw_on(enum source source, struct card *card, struct room *room,
                    const struct need *need)
{
    /* A table of pointers would have to be relocated as each process starts. */
    switch (source) {
    case SOURCE_POOL:
        return source_pool(card, room, need);
    case SOURCE_RESERVE:
        return source_reserve(card, room, need);
    case SOURCE_CACHES:
        return source_caches(card, room, need);
    default:
        return source_neighbours(card, room, need);
    }
}

/* Memory in use that neither this process nor the job's others account for. */
static int64_t unexplained(const struct card *card)
{
    const struct accounts *accounts = &card->accounts;
    return (int64_t)(card->total + accounts->others.let_go) -
           (int64_t)(accounts->free + card_usage(card).all + accounts->others.charged);
}

size_t room_take_cost(struct card *card, size_t at_most)
{
    int64_t growth = unexplained(card) - card->rooms.unexplained;
    size_t cost = growth > 0 ? min((size_t)growth, at_most) : 0;
    card->rooms.unexplained += growth - (int64_t)cost;
    return cost;
}

static void open_on(struct card *card, struct room *room)
{
    struct rooms *rooms = &card->rooms;
    if (room->rescue) {
        if (!card_measure(card) && !card->epoch.started)
            return;
        if (rooms->rescues++ == 0) {
            rooms->available = card_available(card);
            rooms->unowed = minus(rooms->available + card->reserve.held, card->epoch.budget.owed);
            rooms->unexplained = unexplained(card);
        }
    }
    rooms->open++;
    room->open |= card_bit(card);
    idle_follow_gate(card);
}

uint64_t room_open(struct room *room, bool (*is_full)(const struct card *))
{
    uint64_t full = 0;
    for (struct card *card = cards_first(); card; card = card->next) {
        bool is_open = room->open & card_bit(card);
        if (!(room->cards & card_bit(card)) || (is_open && !is_full))
            continue;
        card_lock(card);
        if (is_open)
            card_measure(card);
        else
            open_on(card, room);
        if (is_full && is_full(card))
            full |= card_bit(card);
        card_unlock(card);
    }
    return full & room->open;
}

bool room_make(struct room *room, struct need need, uint64_t cards)
{
    if (settings()->observe)
        return false;
    room_open(room, NULL);
    bool made = false;
    for (enum source source = 1; source & SOURCES_ALL; source <<= 1) {
        /* The process's own cost next to nothing, so they go together. Any other must be needed. */
        if (made && !(source & SOURCES_OWN))
            break;
        if (!(need.sources & ~room->tried & source))
            continue;
        room->tried |= source;
        for (struct card *card = cards_first(); card; card = card->next)
            if (cards & room->cards & card_bit(card))
                made |= draw_on(source, card, room, &need);
        /* Another thread may have let go of the reserve since the call failed. */
        made |= source == SOURCE_RESERVE;
    }
    return made;
}

/* Returns how much of the reserve to hold. */
static size_t close_rescue(struct card *card)
{
    card->rooms.rescues--;
    card->epoch.hold.library_ms = clock_ms();
    if (!card_measure(card))
        return KEEP_AS_IS;
    return max(card->reserve.held, budget_to_retake(&card->epoch.budget, card->rooms.available));
}

void room_close(struct room *room, size_t keep)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        if (room->open & card_bit(card)) {
            card_lock(card);
            card->rooms.open--;
            size_t to_hold = room->rescue ? close_rescue(card) : keep;
            card_unlock(card);
            card_rebalance(card, to_hold);
        }
        /* Last, so that this process has its reserve before a neighbour could take one back. */
        if (room->asking & card_bit(card)) {
            card_lock(card);
            bell_end_asking(&card->bell, room->reach);
            card_unlock(card);
        }
    }
    room->open = room->asking = 0;
}
