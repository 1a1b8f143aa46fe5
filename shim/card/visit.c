#include "shim/card/visit.h"

static bool is_current(const struct context *context)
{
    unsigned long long id;
    return context_identify(&id) && id == context->id;
}

static bool push(const struct context *context)
{
    if (context->green || !gate_allows(context->card, GATE_PUSH) ||
        driver.context_push(context->handle) != CUDA_SUCCESS)
        return false;
    /* A reset that no hook saw leaves the handle to a new context. */
    if (is_current(context))
        return true;
    context_pop();
    return false;
}

bool visit_context(struct visit *visit, struct context *context, enum gate_work work)
{
    if (!context->alive || !gate_allows(context->card, work))
        return false;
    bool elsewhere = !is_current(context);
    if (elsewhere && !push(context))
        return false;
    *visit = visit_in_place(context);
    visit->pushed = elsewhere;
    return true;
}

bool visit_card(struct visit *visit, struct card *card, enum gate_work work)
{
    unsigned long long id;
    if (!card->contexts || !gate_allows(card, work))
        return false;
    if (context_identify(&id))
        for (struct context *context = card->contexts; context; context = context->next)
            if (context->alive && context->id == id) {
                *visit = visit_in_place(context);
                return true;
            }
    for (struct context *context = card->contexts; context; context = context->next)
        if (visit_context(visit, context, work))
            return true;
    return false;
}

CUresult visit_and_wait(struct context *context, enum gate_work work)
{
    struct card *card = context->card;
    struct visit visit;
    card_lock(card);
    bool visiting = visit_context(&visit, context, work);
    card_unlock(card);
    if (!visiting)
        return CANNOT_WAIT;

    CUresult status = driver.context_wait();

    card_lock(card);
    visit_end(&visit);
    card_unlock(card);
    return status;
}

/* The card's next context after `last`, or its first, that can reach the owner's memory. */
static struct context *next_peer(struct card *card, const struct context *last,
                                 const struct context *owner)
{
    card_lock(card);
    struct context *peer = last ? last->next : card->contexts;
    while (peer && (peer == owner || !(peer->peers & card_bit(owner->card))))
        peer = peer->next;
    card_unlock(card);
    return peer;
}

CUresult visit_and_wait_with_peers(struct context *owner)
{
    CUresult status = visit_and_wait(owner, GATE_SUB_ALLOCATE);
    if (status != CUDA_SUCCESS || !gate_is_closed_for(CLOSED_PEERS))
        return status;
    for (struct card *card = cards_first(); card; card = card->next)
        for (struct context *peer = NULL; (peer = next_peer(card, peer, owner));)
            /* A peer that fails twice has a sticky error, and its work is over. */
            if (visit_and_wait(peer, GATE_WAIT) != CUDA_SUCCESS &&
                visit_and_wait(peer, GATE_WAIT) == CANNOT_WAIT)
                status = CANNOT_WAIT;
    return status;
}

/* Needs the card locked. */
static void begin_free(struct card *card, struct pool_span span)
{
    card->gate.frees++;
    card->accounts.releasing += span.size;
}

static void finish_free(const struct visit *visit, struct pool_span span)
{
    struct card *card = visit->context->card;
    driver_freeing = span.address;
    (void)DRIVER_INSISTS(driver.memory_free(span.address));
    driver_freeing = 0;

    card_lock(card);
    card->accounts.releasing -= span.size;
    card->gate.frees--;
    visit_end(visit);
    card_unlock(card);
}

void visit_and_free_span(struct context *context, enum gate_work work, struct pool_span span)
{
    struct visit visit;
    card_lock(context->card);
    bool visiting = visit_context(&visit, context, work);
    if (visiting)
        begin_free(context->card, span);
    card_unlock(context->card);
    if (visiting)
        finish_free(&visit, span);
}

bool visit_and_free(struct context *context, enum gate_work work,
                    struct pool_span (*take)(struct context *, const void *), const void *argument)
{
    struct card *card = context->card;
    for (bool any = false;; any = true) {
        struct visit visit;
        struct pool_span span = {0};
        card_lock(card);
        if (visit_context(&visit, context, work) && !(span = take(context, argument)).address)
            visit_end(&visit);
        if (span.address)
            begin_free(card, span);
        card_unlock(card);
        if (!span.address)
            return any;
        finish_free(&visit, span);
    }
}
