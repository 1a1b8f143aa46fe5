#include "shim/requests/arena.h"

#include "shim/base/log.h"
#include "shim/card/accounts.h"
#include "shim/card/idle.h"
#include "shim/card/visit.h"
#include "shim/requests/finish.h"

struct slab_allocation {
    struct block_allocation block;
    size_t asked;    /* by the job */
    bool recorded;   /* the pool has the slab */
    uint64_t served; /* the job's sub-block, or 0 */
};

/* The job's block is cut at once, or another thread could take the slab or give it back. */
static void record_slab(struct allocation *allocation, struct card *card, struct context *context)
{
    (void)card;
    struct slab_allocation *slab = (struct slab_allocation *)allocation;
    slab->recorded =
        context->alive && pool_add_slab(context->pool, *slab->block.address, slab->block.size);
    slab->served = pool_alloc(context->pool, slab->asked);
}

/* Returns the job's sub-block, or 0. `size` becomes 0 if there is no new slab. */
static uint64_t add_slab(struct context *context, const struct block_allocation *block,
                         size_t *size)
{
    CUdeviceptr address;
    struct slab_allocation slab = {.block = *block, .asked = block->size};
    struct allocation *allocation = &slab.block.allocation;
    slab.block.address = &address;
    slab.block.size = allocation->asked = allocation->bytes = *size;
    allocation->optional = true;
    allocation->record = record_slab;
    if (*size && alloc_from_driver(allocation, context) == CUDA_SUCCESS && !slab.recorded)
        visit_and_free_span(context, GATE_FREE, (struct pool_span){address, *size});
    *size = slab.recorded ? *size : 0;
    return slab.served;
}

/* What to do for a request. With all zeroes, the arena cannot serve it. */
struct arena_step {
    uint64_t served;
    size_t slab;
    bool first;
};

static struct arena_step next_step(struct context *context, size_t size)
{
    struct card *card = context->card;
    struct epoch *epoch = &card->epoch;
    uint64_t served = pool_alloc(context->pool, size);
    /* A slab that came before the first would be taken for it, and kept for ever. */
    if (served || context->green || epoch->arena == ARENA_TAKING || !card_measure_here(card))
        return (struct arena_step){.served = served};
    card_start(card);
    size_t offer = whole_grains(budget_offer(&epoch->budget));
    if (epoch->arena == ARENA_UNTAKEN) {
        size_t asked = size_resolve(card->settings.arena, epoch->budget.terms.total, 0);
        epoch->arena = ARENA_TAKING;
        return (struct arena_step){.slab = min(whole_grains(max(asked, BUDGET_GRAIN)), offer),
                                   .first = true};
    }
    /* Where frees are meant for the driver, a whole block is the better way to grow. */
    if (!idle_follow_gate(card) && gate_allows(card, GATE_TIDY))
        return (struct arena_step){0};
    size_t slab = min(pool_slab_size(context->pool, size), offer);
    return (struct arena_step){.slab = slab < pool_round(size) ? 0 : slab};
}

bool arena_serve(struct context *context, const struct block_allocation *block)
{
    struct card *card = context->card;
    if (card->settings.arena.kind == SIZE_UNSET || !gate_allows(card, GATE_SUB_ALLOCATE) ||
        block->size > card->total)
        return false;
    if (idle_reclaim(context))
        request_finish(card);
    struct arena_step step;
    do {
        card_lock(card);
        step = next_step(context, block->size);
        card_unlock(card);
        if (step.slab)
            step.served = add_slab(context, block, &step.slab);
        if (step.first) {
            card_lock(card);
            if (card->epoch.arena == ARENA_TAKING)
                card->epoch.arena = ARENA_TAKEN;
            card_unlock(card);
            log_info("GPU %d: an arena of %s", card->device, size_format(step.slab).text);
        }
    } while (step.first && !step.served);
    if (step.served)
        *block->address = step.served;
    return step.served;
}

CUresult arena_wait(struct context *owner, const struct freeing *freeing, CUdeviceptr address)
{
    /* The driver is shown an address that cannot be a block's: that tells whether it takes frees
     * from a thread with no context. */
    unsigned long long id;
    if (!context_identify(&id)) {
        CUresult status = free_in_driver(freeing, address + 1);
        if (status != CUDA_ERROR_INVALID_VALUE)
            return status;
    }
    if (freeing->later)
        return CANNOT_WAIT;
    /* One wait serves the frees that were deferred before, too. */
    return idle_reclaim(owner) ? CUDA_SUCCESS : visit_and_wait_with_peers(owner);
}

size_t arena_shown_free(const struct context *context, const struct treatment *caller)
{
    const struct budget *budget = &context->card->epoch.budget;
    const struct pool_counts *counts = context->counts;
    /* An empty arena would be given up for a request that needed it and the card's room both. */
    size_t empty = counts->slabs == counts->slab_free ? counts->slabs : 0;
    size_t in_arena =
        min(whole_grains(pool_largest_fit(context->pool)), budget_shown_total(budget, caller));
    return max(budget_shown_free(budget, caller, empty), in_arena);
}
