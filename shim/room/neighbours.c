/* The fourth source of room: other processes' reserves and idle blocks. */
#include "shim/base/clock.h"
#include "shim/card/accounts.h"
#include "shim/room/source.h"

enum {
    PATIENCE_MS = 1000,
    /* A neighbour that is stopped would cost a job at the brim that second at every step. */
    SHORT_PATIENCE_MS = 50,
    SHORT_FOR_MS = 30000,
    /* A running neighbour answers in well under a millisecond. */
    FIRST_PAUSE_US = 200,
    LONGEST_PAUSE_US = 20000,
};

/* What another of the user's processes has let go for a handle is kept from the job until then. */
static bool awaits_a_handle(struct card *card, const struct room *room)
{
    if (room->rescue)
        return false;
    card_lock(card);
    bool awaits = share_view(card_share(card)).let_go;
    card_unlock(card);
    return awaits;
}

enum answer { NOBODY_HOLDS, ANSWERED, UNANSWERED };

static enum answer ring_until(uint64_t deadline, struct card *card, const struct room *room)
{
    enum answer answer = NOBODY_HOLDS;
    for (size_t pause = FIRST_PAUSE_US;
         bell_ring(&card->bell, room->reach) || awaits_a_handle(card, room);
         pause = min(2 * pause, LONGEST_PAUSE_US)) {
        if (clock_ms() + pause / 1000 >= deadline)
            return UNANSWERED;
        clock_pause(pause);
        answer = ANSWERED;
    }
    return answer;
}

bool source_neighbours(struct card *card, struct room *room, const struct need *need)
{
    uint64_t now = clock_ms();
    room->reach = need->reach;
    room->asking |= card_bit(card);
    card_lock(card);
    bell_begin_asking(&card->bell, room->reach);
    size_t available = card_available(card);
    bool patient = now >= card->rooms.patient_from_ms;
    struct budget before = card->epoch.budget;
    card_unlock(card);

    enum answer answer = ring_until(now + (patient ? PATIENCE_MS : SHORT_PATIENCE_MS), card, room);

    card_lock(card);
    if (answer == UNANSWERED && patient)
        card->rooms.patient_from_ms = clock_ms() + SHORT_FOR_MS;
    /* They may have let go for another asker, just before this one rang. */
    bool gained = !card_measure(card) || answer != NOBODY_HOLDS || card_available(card) > available;
    /* It is now this process that keeps the card's one reserve. */
    if (room->reach == REACH_ALL && !room->rescue && card->epoch.started) {
        budget_inherit(&card->epoch.budget, &before);
        hold_take_over(&card->epoch.hold);
    }
    card_unlock(card);
    return gained;
}
