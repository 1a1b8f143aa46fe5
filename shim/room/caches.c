/* The third source of room: what PyTorch and CuPy have cached in this process. */
#include "shim/room/caches.h"

#include "shim/card/accounts.h"
#include "shim/card/activity.h"
#include "shim/card/gate.h"
#include "shim/room/python.h"
#include "shim/room/source.h"

static atomic_uint emptyings; /* in progress */

static bool may_ask(void)
{
    return !gate_is_closed_for(CLOSED_CAPTURE | CLOSED_EXIT);
}

/* A job that has resumed needs its cache. And a free would wait for its new work with the
 * allocator locked, though that work may be a collective that waits for the job's next step. */
static bool may_ask_the_idle(void)
{
    return may_ask() && activity == ACTIVITY_DORMANT;
}

static bool has_cache(struct card *card, enum caller caller)
{
    card_lock(card);
    bool has = card->epoch.has_cache[caller];
    card_unlock(card);
    return has;
}

bool source_caches(struct card *card, struct room *room, const struct need *need)
{
    struct python_request request = {.device = card->device,
                                     .may_run = need->while_idle ? may_ask_the_idle : may_ask};
    /* The caller holds its allocator's lock, and empties its cache by itself. */
    if (room->caller != CALLER_PYTORCH && has_cache(card, CALLER_PYTORCH))
        request.frameworks |= PYTHON_PYTORCH;
    if (room->caller != CALLER_CUPY && has_cache(card, CALLER_CUPY))
        request.frameworks |= PYTHON_CUPY;
    if (!request.frameworks)
        return false;
    for (struct card *other = cards_first(); other; other = other->next)
        if (has_cache(other, CALLER_PYTORCH))
            request.pytorch_devices |= card_bit(other);
    emptyings++;
    bool emptied = python_empty_caches(&request);
    emptyings--;
    return emptied;
}

/* PyTorch waits for its allocator's lock with the GIL held, and that lock's owner may be waiting
 * for the GIL, to have CuPy's cache emptied, or for other processes. */
static bool may_measure(void)
{
    return may_ask() && !emptyings && !waits_in_process && !settings()->observe;
}

void caches_measure(struct card *card)
{
    for (enum caller caller = 0; caller < CALLER_COUNT; caller++) {
        struct cache_reading reading;
        if (!has_cache(card, caller) ||
            !python_measure_cache(caller, card->device, may_measure, &reading))
            continue;
        card_lock(card);
        cache_use_note(&card->history.caches, caller, reading, card_usage(card).live);
        card_unlock(card);
    }
}
