#include "shim/requests/stream_ordered.h"

#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/card/context.h"
#include "shim/card/ordered.h"
#include "shim/requests/capture.h"
#include "shim/requests/finish.h"

/* The card that a pool of the job's own is on, or NULL. */
static struct card *card_of_pool(CUmemoryPool pool)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        bool found = ordered_has(card, pool);
        card_unlock(card);
        if (found)
            return card;
    }
    return NULL;
}

/* How much must be granted before the pool is asked for `size` bytes. Needs the card locked. */
static size_t growth_to_grant(struct card *card, CUmemoryPool pool, size_t size)
{
    size_t shortfall = ordered_shortfall(pool, size);
    if (!shortfall)
        return 0;
    card->accounts.others = share_view(card_share(card));
    struct figures figures = card_figures(card, true);
    return pool_round(plan_pool_growth(&figures, shortfall));
}

CUresult stream_ordered_alloc(struct allocation *allocation, CUmemoryPool pool, CUstream stream)
{
    /* In a capture this only adds a node to a graph. */
    if (!driver_ready() || !driver.pool_attribute || capture_includes(stream))
        return allocation->attempt(allocation);
    struct context *current = context_current();
    struct card *card = pool ? card_of_pool(pool) : NULL;
    if (!card && !(card = current ? current->card : NULL))
        return allocation->attempt(allocation);

    card_lock(card);
    pool = ordered_follow(card, pool);
    size_t growth = pool ? growth_to_grant(card, pool, allocation->asked) : 0;
    CUresult status = growth ? CUDA_ERROR_OUT_OF_MEMORY : allocation->attempt(allocation);
    bool has_grown = status == CUDA_SUCCESS && pool && ordered_measure(card);
    card->epoch.has_allocated |= has_grown;
    card_unlock(card);

    if (has_grown) {
        card_rebalance(card, KEEP_AS_IS);
        request_finish(card);
    }
    if (status != CUDA_ERROR_OUT_OF_MEMORY || !pool)
        return status;
    allocation->device = card->device;
    allocation->bytes = growth ? growth : pool_round(allocation->asked);
    return alloc_from_driver(allocation, current);
}

void stream_ordered_pool_made(CUmemoryPool pool, CUdevice device)
{
    struct card *card = card_of(device);
    if (!card || !driver.pool_attribute)
        return;
    card_lock(card);
    ordered_add(card, pool);
    card_unlock(card);
}

void stream_ordered_pool_ending(CUmemoryPool pool)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        ordered_remove(card, pool);
        card_unlock(card);
    }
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
