#include "shim/card/drain.h"

#include "shim/card/history.h"
#include "shim/card/idle.h"

static pthread_mutex_t draining = PTHREAD_MUTEX_INITIALIZER;
static atomic_int drained; /* the lasting reasons that need no more draining */

static void drain(struct card *card, bool may_free)
{
    card_lock_after(card, &card->gate.visits);
    idle_follow_gate(card);
    card_unlock(card);
    if (!may_free)
        return;
    /* This thread may pass the gate, since its caller has yet to begin its work. */
    bool freed = idle_evict(card, POOL_EVICT_IDLE, GATE_MEASURE);

    /* Unless the gate closed for a capture, a call that lacks memory may have begun a free too. */
    card_lock_after(card, &card->gate.frees);
    if (freed)
        card_publish(card);
    card_unlock(card);
}

void gate_close(enum gate_reason reason)
{
    if (drained & reason)
        return;
    pthread_mutex_lock(&draining);
    int before = reason == ONE_CAPTURE ? atomic_fetch_add(&gate_reasons, reason)
                                       : atomic_fetch_or(&gate_reasons, reason);
    for (struct card *card = cards_first(); card; card = card->next)
        drain(card, !(before & CLOSED_CAPTURE));
    drained |= reason & ~CLOSED_CAPTURE;
    pthread_mutex_unlock(&draining);
}

bool gate_end_captures(int count)
{
    int after = atomic_fetch_sub(&gate_reasons, count * ONE_CAPTURE) - count * ONE_CAPTURE;
    return count && !(after & CLOSED_CAPTURE);
}

void gate_await_drained(void)
{
    pthread_mutex_lock(&draining);
    pthread_mutex_unlock(&draining);
}

void gate_begin_ending(struct context *context)
{
    struct card *card = context->card;
    card_lock(card);
    card->gate.endings++;
    context->endings++;
    context->generation++; /* so that no thread takes a successor for it */
    card_await(card, &card->gate.visits);
    card_unlock(card);
}

void gate_finish_ending(struct context *context)
{
    context->card->gate.endings--;
    context->endings--;
    condition_broadcast(&context->card->changed);
}
