#include "shim/card/idle.h"

#include "shim/base/clock.h"
#include "shim/card/accounts.h"
#include "shim/card/visit.h"
#include "shim/card/yield.h"

static bool keeps_idle(const struct card *card)
{
    /* What is freed while a call waits for room is for that call. */
    if (!gate_allows(card, GATE_KEEP_IDLE) || card->rooms.open > card->rooms.rescues ||
        card_is_paused(card))
        return false;
    /* The frees of an allocator that has its own cache are meant for the driver. */
    enum pool_mode mode = card->settings.pool;
    return mode == POOL_ON || (mode == POOL_AUTO && !card->epoch.budget.retries);
}

bool idle_follow_gate(struct card *card)
{
    bool keep = keeps_idle(card);
    for (struct context *context = card->contexts; context; context = context->next)
        pool_keep_idle(context->pool, keep);
    return keep;
}

bool idle_first_block(struct card *card)
{
    if (!card_may_keep(card))
        idle_follow_gate(card);
    card->aging.active = card->aging.unwatched = true;
    for (struct context *context = card->contexts; context; context = context->next)
        pool_tick(context->pool, clock_ms());
    return true;
}

static bool has_evictable(const struct context *context, enum pool_evict which)
{
    if (which == POOL_EVICT_AGED)
        return pool_has_aged(context->pool);
    return context->counts->idle || (which == POOL_EVICT_EMPTY && context->counts->slabs);
}

/* The card's next context after `last`, or its first, that has something to give. */
static struct context *next_evictable(struct card *card, const struct context *last,
                                      enum pool_evict which)
{
    card_lock(card);
    struct context *context = last ? last->next : card->contexts;
    while (context && !has_evictable(context, which))
        context = context->next;
    card_unlock(card);
    return context;
}

static struct pool_span take_idle(struct context *context, const void *which)
{
    return pool_evict(context->pool, *(const enum pool_evict *)which);
}

bool idle_evict(struct card *card, enum pool_evict which, enum gate_work work)
{
    bool any = false;
    for (struct context *context = NULL; (context = next_evictable(card, context, which));) {
        /* A free holds up the job's launches while it waits, and the kernel that it waits for may
         * need one of them. A plain wait holds up nothing, and no call of the job's needs these. */
        if (work == GATE_KEEP_IDLE)
            visit_and_wait(context, work);
        any |= visit_and_free(context, work, take_idle, &which);
    }
    return any;
}

static struct pool_span take_excess(struct context *context, const void *size)
{
    return pool_evict_excess(context->pool, *(const size_t *)size);
}

bool idle_evict_excess(struct context *context, size_t size)
{
    return visit_and_free(context, GATE_FREE, take_excess, &size);
}

bool idle_age(struct card *card)
{
    bool any = idle_reclaim_all(card, GATE_KEEP_IDLE);
    uint64_t hits = 0;
    card_lock(card);
    for (struct context *context = card->contexts; context; context = context->next) {
        pool_tick(context->pool, clock_ms());
        hits += context->counts->hits;
    }
    struct card_usage usage = card_usage(card);
    card->aging.active = hits != card->aging.hits || usage.idle || usage.deferred;
    card->aging.hits = hits;
    card_unlock(card);
    return idle_evict(card, POOL_EVICT_AGED, GATE_KEEP_IDLE) || any;
}

bool idle_reclaim(struct context *context)
{
    struct card *card = context->card;
    card_lock(card);
    bool any = context->counts->deferred;
    uint64_t mark = pool_deferred_mark(context->pool);
    card_unlock(card);
    if (!any || visit_and_wait_with_peers(context) != CUDA_SUCCESS)
        return false;

    card_lock(card);
    pool_reclaim(context->pool, mark);
    if (context->counts->idle)
        idle_start_aging(card);
    card_unlock(card);
    return true;
}

bool idle_reclaim_all(struct card *card, enum gate_work work)
{
    card_lock(card);
    struct context *context = gate_allows(card, work) ? card->contexts : NULL;
    card_unlock(card);
    bool any = false;
    while (context) {
        any |= idle_reclaim(context);
        card_lock(card);
        context = context->next;
        card_unlock(card);
    }
    return any;
}
