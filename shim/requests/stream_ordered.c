#include "shim/requests/stream_ordered.h"

#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/card/context.h"
#include "shim/card/ordered.h"
#include "shim/card/shortage.h"
#include "shim/requests/caller.h"
#include "shim/requests/capture.h"
#include "shim/requests/finish.h"
#include "shim/requests/graph.h"

/* The card that a pool of the job's own is on, or NULL. */
static struct card *card_of_pool(CUmemoryPool pool)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        bool found = ordered_find(card, pool);
        card_unlock(card);
        if (found)
            return card;
    }
    return NULL;
}

/* How much must be granted before the pool is asked for `size` bytes. Needs the card locked. */
static size_t growth_to_grant(struct card *card, const struct ordered_pool *pool, size_t size)
{
    size_t shortfall = ordered_shortfall(pool, size);
    if (!shortfall)
        return 0;
    card->accounts.others = share_view(card_share(card));
    struct figures figures = card_figures(card, true);
    return pool_round(plan_pool_growth(&figures, shortfall));
}

static void record_block(struct allocation *allocation, struct card *card, struct context *context)
{
    (void)context;
    const struct ordered_allocation *ordered = (struct ordered_allocation *)allocation;
    struct ordered_pool *pool = ordered_find(card, ordered->source);
    if (!pool)
        return;
    struct holding_key key = holding_key(HOLDING_POINTER, *ordered->address);
    holdings_add(&card->holdings, key, allocation->asked, &pool->used, NULL);
    holdings_attribute(&card->holdings, key, &allocation->requester);
}

static struct card *card_of_request(const struct ordered_allocation *ordered,
                                    struct context *current)
{
    struct card *card = ordered->pool ? card_of_pool(ordered->pool) : NULL;
    struct context *context = card ? NULL : context_of_stream(ordered->stream, current);
    return context ? context->card : card;
}

/* Where a request's memory will come from. */
struct supply {
    struct context *current;
    struct card *card;
    struct treatment treatment;
    struct ordered_pool *pool;
};

/* If the shim follows the request's pool, this leaves its card locked. */
static bool lock_supply(const struct ordered_allocation *ordered, struct supply *supply)
{
    supply->current = context_current();
    supply->card = card_of_request(ordered, supply->current);
    if (!supply->card)
        return false;
    supply->treatment = treatment_of_request(ordered->allocation.origin.caller, supply->card);
    card_lock(supply->card);
    supply->pool = ordered_follow(supply->card, ordered->pool);
    if (!supply->pool)
        card_unlock(supply->card);
    return supply->pool;
}

/* In a capture a request takes no memory yet. */
static CUresult add_to_graph(struct allocation *allocation)
{
    CUresult status = allocation->attempt(allocation);
    if (status == CUDA_SUCCESS)
        graph_note_allocation(allocation->bytes);
    return status;
}

CUresult stream_ordered_alloc(struct ordered_allocation *ordered)
{
    struct allocation *allocation = &ordered->allocation;
    if (!driver_ready() || !driver.pool_attribute)
        return allocation->attempt(allocation);
    if (capture_includes(ordered->stream))
        return add_to_graph(allocation);
    alloc_note_requester(allocation);
    struct supply supply;
    struct shortage shortage = shortage_watch();
    while (!lock_supply(ordered, &supply))
        if (!shortage_wait(&shortage))
            return shortage.lasts ? CUDA_ERROR_OUT_OF_MEMORY : allocation->attempt(allocation);

    struct card *card = supply.card;
    ordered->source = supply.pool->handle;
    size_t growth = growth_to_grant(card, supply.pool, allocation->asked);
    CUresult status = growth ? CUDA_ERROR_OUT_OF_MEMORY : allocation->attempt(allocation);
    if (status == CUDA_SUCCESS)
        record_block(allocation, card, NULL);
    bool has_grown = status == CUDA_SUCCESS && ordered_measure(card);
    card->epoch.has_allocated |= has_grown;
    if (has_grown && card->epoch.started && !allocation->origin.library)
        card_meet(card, allocation->origin.caller, &supply.treatment);
    card_unlock(card);

    if (has_grown) {
        card_rebalance(card, KEEP_AS_IS);
        request_finish(card);
    }
    if (status != CUDA_ERROR_OUT_OF_MEMORY)
        return status;
    allocation->device = card->device;
    allocation->bytes = growth ? growth : pool_round(allocation->asked);
    allocation->has_failed = !growth;
    allocation->record = record_block;
    return alloc_from_driver(allocation, supply.current);
}

void stream_ordered_pool_made(CUmemoryPool pool, CUdevice device)
{
    struct shortage shortage = shortage_watch();
    do {
        struct card *card = card_of(device);
        if (card && driver.pool_attribute) {
            card_lock(card);
            ordered_add(card, pool);
            card_unlock(card);
        }
    } while (shortage_wait(&shortage));
}

struct pool_ending stream_ordered_pool_ending(CUmemoryPool handle)
{
    struct pool_ending ending = {card_of_pool(handle), NULL};
    if (ending.card) {
        card_lock(ending.card);
        if ((ending.pool = ordered_find(ending.card, handle)))
            ending.pool->state = ORDERED_ENDING;
        card_unlock(ending.card);
    }
    return ending;
}

void stream_ordered_pool_ended(struct pool_ending ending, bool destroyed)
{
    if (!ending.pool)
        return;
    card_lock(ending.card);
    ending.pool->state = destroyed ? ORDERED_ENDED : ORDERED_IN_USE;
    card_unlock(ending.card);
    card_rebalance(ending.card, KEEP_AS_IS);
    request_finish(ending.card);
}

void stream_ordered_pool_shrunk(void)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        bool changed = ordered_measure(card);
        if (changed)
            loan_freed(&card->epoch.loan);
        card_unlock(card);
        if (changed) {
            card_rebalance(card, KEEP_AS_IS);
            request_finish(card);
        }
    }
}
