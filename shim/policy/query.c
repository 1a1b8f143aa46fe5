#include "shim/policy/query.h"

#include "shim/policy/context.h"
#include "shim/policy/settle.h"

/* What is shown must be granted in one request: from the card, or else from the arena. An empty
 * arena would be given up for a request that needed both. */
static size_t shown_free(const struct context *context)
{
    const struct budget *budget = &context->card->budget;
    size_t empty =
        context->counts->slabs == context->counts->slab_free ? context->counts->slabs : 0;
    size_t in_arena = min(whole_grains(pool_largest_fit(context->pool)), budget->shown_total);
    return max(budget_shown_free(budget, empty), in_arena);
}

void query_memory(size_t *free, size_t *total)
{
    struct context *context = context_enter();
    if (!context)
        return;
    struct card *card = context->card;
    card_await(card, &card->trimming);
    /* A library that is making its handle has the whole card, and must not start the budget. */
    if (!this_thread.constructing && card_measure(card) == CUDA_SUCCESS) {
        card_start(card);
        settle(context);
        if (free)
            *free = shown_free(context);
        if (total)
            *total = card->budget.shown_total;
    }
    settle_leave(card);
}

size_t query_device_total(size_t total)
{
    return min(size_resolve(settings()->limit, total, total), total);
}

enum pool_place query_place(CUdeviceptr address, bool pin, struct pool_span *block)
{
    enum pool_place place = POOL_OUTSIDE;
    for (struct card *card = cards_first(); card && place == POOL_OUTSIDE; card = card->next) {
        card_lock(card);
        for (struct context *context = card->contexts; context && place == POOL_OUTSIDE;
             context = context->next)
            place =
                pin ? pool_pin(context->pool, address) : pool_find(context->pool, address, block);
        card_unlock(card);
    }
    return place;
}
