#include "shim/requests/query.h"

#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/card/context.h"
#include "shim/requests/arena.h"
#include "shim/requests/caller.h"
#include "shim/requests/finish.h"

void query_memory(enum caller caller, size_t *free, size_t *total)
{
    /* A library that is making its handle has the whole card, and must not start the budget. */
    struct context *context = this_thread.constructing ? NULL : context_current();
    if (!context)
        return;
    struct card *card = context->card;
    struct treatment treatment = treatment_of_query(caller, card);
    card_lock_after(card, &card->gate.frees);
    bool measured = card_measure_for(card, 0);
    if (measured) {
        card_start_for(card, &treatment);
        card->history.has_queried = true;
    }
    if (measured && !card_is_observed(card)) {
        if (free)
            *free = arena_shown_free(context, &treatment);
        if (total)
            *total = budget_shown_total(&card->epoch.budget, &treatment);
    }
    bool balanced = measured && card_stays_balanced(card, 0, 0);
    card_unlock(card);
    if (!balanced)
        card_rebalance(card, KEEP_AS_IS);
    request_finish(card);
}

size_t query_device_total(CUdevice device, size_t total)
{
    return min(size_resolve(card_limit_setting(device, total), total, total), total);
}

enum pool_place query_place(CUdeviceptr address, bool pin, struct pool_span *block)
{
    enum pool_place place = POOL_OUTSIDE;
    for (struct card *card = cards_first(); card && place == POOL_OUTSIDE; card = card->next) {
        card_lock(card);
        for (struct context *context = card->contexts; context && place == POOL_OUTSIDE;
             context = context->next) {
            struct pool *pool = context_pool_for(context, address);
            place = pin ? pool_pin(pool, address) : pool_find(pool, address, block);
        }
        card_unlock(card);
    }
    return place;
}
