#include "shim/requests/listener.h"

#include "shim/base/log.h"
#include "shim/card/balance.h"
#include "shim/card/history.h"
#include "shim/card/idle.h"
#include "shim/card/reserve.h"
#include "shim/card/yield.h"
#include "shim/requests/worker.h"

static void answer(struct card *card)
{
    card_lock(card);
    bool asked = card_is_asked(card);
    size_t held = card->reserve.held;
    if (asked) {
        reserve_release(card, 0);
        idle_follow_gate(card);
        card_publish(card);
        card_finish_yielding(card);
    }
    bool has_more = asked && card->bell.stance != STANCE_EMPTY;
    card_unlock(card);

    /* The rest cannot go without a wait for the device. */
    if (has_more) {
        idle_evict(card, POOL_EVICT_IDLE, GATE_KEEP_IDLE);
        card_rebalance(card, KEEP_AS_IS);
    }
    if (asked && held)
        log_info("GPU %d: let go of %s for another process", card->device, size_format(held).text);
}

static void listen_on(void *card)
{
    while (worker_begin()) {
        answer(card);
        worker_end();
        bell_listen(&((struct card *)card)->bell);
    }
}

void listener_start(struct card *card)
{
    card_lock(card);
    bool starts = card->bell.stance != STANCE_EMPTY && !card->has_listener;
    card->has_listener |= starts;
    card_unlock(card);
    if (!starts)
        return;
    static struct worker listeners[CARDS_MAX];
    listeners[card->device] = (struct worker){.run = listen_on, .argument = card};
    if (!worker_start(&listeners[card->device])) {
        card_lock(card);
        card->has_listener = false;
        card_unlock(card);
    }
}
