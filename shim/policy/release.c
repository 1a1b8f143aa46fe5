#include "shim/policy/release.h"

#include "shim/base/clock.h"
#include "shim/policy/context.h"
#include "shim/policy/follow.h"
#include "shim/policy/keeper.h"
#include "shim/policy/query.h"
#include "shim/policy/settle.h"

static CUresult free_in_driver(const struct freeing *freeing, CUdeviceptr address)
{
    return freeing->later ? freeing->later(address, freeing->stream) : freeing->now(address);
}

/* For a context that cannot be waited for. The driver never says this of a wait. */
#define CANNOT_WAIT CUDA_ERROR_NOT_READY

static CUresult wait_unlocked(struct card *card)
{
    card_unlock(card);
    CUresult status = driver.context_wait();
    card_lock(card);
    return status;
}

static CUresult wait_for(struct context *context)
{
    struct visit visit;
    if (process.captures || !visit_context(&visit, context))
        return CANNOT_WAIT;
    CUresult status = wait_unlocked(context->card);
    visit_end(&visit);
    return status;
}

void release_wait(struct context *context)
{
    wait_for(context);
}

/* A real free waits for every context that can reach the memory. */
static CUresult wait_with_peers(struct context *owner)
{
    CUresult status = process.has_unknown_peers ? CANNOT_WAIT : wait_for(owner);
    if (status != CUDA_SUCCESS || !process.has_peers)
        return status;
    card_unlock(owner->card);
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        /* A peer that fails twice has a sticky error, and its work is over. */
        for (struct context *peer = card->contexts; peer; peer = peer->next)
            if (peer != owner && peer->peers & card_bit(owner->card) &&
                wait_for(peer) != CUDA_SUCCESS && wait_for(peer) == CANNOT_WAIT)
                status = CANNOT_WAIT;
        card_unlock(card);
    }
    card_lock(owner->card);
    return status;
}

bool release_reclaim(struct context *context)
{
    if (!context->counts->deferred)
        return false;
    uint64_t mark = pool_deferred_mark(context->pool);
    if (wait_with_peers(context) != CUDA_SUCCESS)
        return false;
    pool_reclaim(context->pool, mark);
    return true;
}

/* Frees what the pool has let go of, and unlocks the card. */
static CUresult hand_over(struct context *context, const struct freeing *freeing,
                          struct pool_ticket *ticket, bool is_slab)
{
    struct card *card = context->card;
    struct pool_span span = ticket->release;
    card->releasing += span.size;
    card_unlock(card);
    CUresult status = free_in_driver(freeing, span.address);
    card_lock(card);
    card->releasing -= span.size;
    if (status != CUDA_SUCCESS) {
        pool_free_cancel(context->pool, ticket);
    } else if (!is_slab) {
        timeline_freed(&card->timeline, span.size);
    }
    pool_tick(context->pool, clock_ms());
    settle_afresh(card);
    settle_leave(card);
    return is_slab ? CUDA_SUCCESS : status;
}

/* The device has finished with the block. Unlocks the card. */
static inline CUresult finish(struct context *context, const struct freeing *freeing,
                              struct pool_ticket *ticket)
{
    struct card *card = context->card;
    bool was_ticking = card->ticking;
    if (!was_ticking) {
        card->ticking = true;
        pool_tick(context->pool, clock_ms());
    }
    CUresult status = CUDA_SUCCESS;
    if (pool_free_finish(context->pool, ticket) == POOL_FREE_RELEASE)
        status = hand_over(context, freeing, ticket, ticket->sub_block);
    else
        card_unlock(card);
    if (!was_ticking)
        keeper_hurry();
    return status;
}

/* Any free of a block but the usual one. Unlocks the card. */
__attribute__((noinline)) static CUresult release_rarely(struct context *context,
                                                         const struct freeing *freeing,
                                                         struct pool_ticket *ticket,
                                                         enum pool_free step)
{
    struct card *card = context->card;
    if (step == POOL_FREE_INVALID) {
        card_unlock(card);
        return CUDA_ERROR_INVALID_VALUE;
    }
    /* The driver cannot be asked to free a sub-block, so the shim goes to any length to wait. */
    if (step == POOL_FREE_WAIT && ticket->sub_block && !freeing->later) {
        uint64_t mark = pool_deferred_mark(context->pool);
        CUresult status = wait_with_peers(context);
        if (status == CUDA_SUCCESS) {
            pool_reclaim(context->pool, mark);
            return finish(context, freeing, ticket);
        }
        if (status != CANNOT_WAIT) {
            pool_free_cancel(context->pool, ticket);
            card_unlock(card);
            return status;
        }
    }
    if (step == POOL_FREE_WAIT)
        step = pool_free_drop(context->pool, ticket);
    if (step == POOL_FREE_RELEASE)
        return hand_over(context, freeing, ticket, false);
    card_unlock(card);
    return CUDA_SUCCESS;
}

/* A pointer that is not in the current context's pool: another's, a library's, or unknown. */
__attribute__((noinline)) static CUresult release_elsewhere(const struct freeing *freeing,
                                                            CUdeviceptr address)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        for (struct context *context = card->contexts; context; context = context->next) {
            struct pool_ticket ticket;
            enum pool_free step = pool_free_begin(context->pool, address, &ticket);
            if (step != POOL_FREE_UNKNOWN)
                return release_rarely(context, freeing, &ticket, step);
        }
        card_unlock(card);
    }
    struct followed followed = follow_find(holding_key(HOLDING_POINTER, address));
    CUresult status = free_in_driver(freeing, address);
    if (status == CUDA_SUCCESS)
        follow_drop(followed);
    return status;
}

/* The driver never sees a sub-block's free, so it is shown an address that cannot be a block's:
 * that tells whether it takes frees from a thread with no context. */
static CUresult release_without_context(const struct freeing *freeing, CUdeviceptr address)
{
    struct pool_span block;
    if (query_place(address, false, &block) == POOL_SUB_BLOCK) {
        CUresult status = free_in_driver(freeing, block.address + 1);
        if (status != CUDA_ERROR_INVALID_VALUE)
            return status;
    }
    return release_elsewhere(freeing, address);
}

CUresult release_pointer(const struct freeing *freeing, CUdeviceptr address)
{
    struct context *context = context_enter();
    if (!context)
        return release_without_context(freeing, address);
    struct card *card = context->card;
    struct pool_ticket ticket;
    enum pool_free step = pool_free_begin(context->pool, address, &ticket);
    if (step != POOL_FREE_UNKNOWN || freeing->later)
        budget_freed(&card->budget);
    if (step == POOL_FREE_UNKNOWN) {
        card_unlock(card);
        return release_elsewhere(freeing, address);
    }
    if (step != POOL_FREE_WAIT || freeing->later || process.captures || process.has_peers ||
        context->counts->deferred)
        return release_rarely(context, freeing, &ticket, step);

    /* The job may rely on a free's waiting for the device, and the next owner certainly does. */
    card->busy++;
    CUresult status = wait_unlocked(card);
    card_done(card);
    return status == CUDA_SUCCESS ? finish(context, freeing, &ticket)
                                  : release_rarely(context, freeing, &ticket, step);
}
