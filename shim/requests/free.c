#include "shim/requests/free.h"

#include "shim/base/clock.h"
#include "shim/base/signals.h"
#include "shim/card/balance.h"
#include "shim/card/context.h"
#include "shim/card/idle.h"
#include "shim/requests/arena.h"
#include "shim/requests/finish.h"
#include "shim/requests/process.h"
#include "shim/requests/tracking.h"

/* The free of a block that a pool knows. */
struct block_free {
    struct context *owner;
    unsigned long long id; /* the owner's */
    enum pool_free step;
    struct pool_ticket ticket;
    bool visiting; /* so that the thread may wait in the owner, if that is its current context */
};

/* Needs the owner's card locked. Says whether the block is that context's. */
static inline bool begin_in(struct context *owner, const struct freeing *freeing,
                            CUdeviceptr address, struct block_free *free)
{
    struct card *card = owner->card;
    free->step = pool_free_begin(context_pool_for(owner, address), address, &free->ticket);
    if (free->step == POOL_FREE_UNKNOWN)
        return false;
    free->owner = owner;
    free->id = owner->id;
    loan_freed(&card->epoch.loan);
    free->visiting = free->step == POOL_FREE_WAIT && !freeing->later && !owner->counts->deferred &&
                     gate_allows(card, GATE_TIDY);
    if (free->visiting)
        visit_in_place(owner);
    else if (free->step == POOL_FREE_RELEASE)
        card->accounts.releasing += free->ticket.release.size;
    return true;
}

__attribute__((noinline)) static bool begin_anywhere(const struct freeing *freeing,
                                                     CUdeviceptr address, struct block_free *free)
{
    bool found = false;
    for (struct card *card = cards_first(); card && !found; card = card->next) {
        card_lock(card);
        for (struct context *context = card->contexts; context && !found; context = context->next)
            found = begin_in(context, freeing, address, free);
        card_unlock(card);
    }
    return found;
}

static inline bool begin(const struct freeing *freeing, CUdeviceptr address,
                         struct block_free *free)
{
    struct context *likely = context_guess.context;
    bool found = false;
    if (likely) {
        card_lock(likely->card);
        found = begin_in(likely, freeing, address, free);
        card_unlock(likely->card);
    }
    return found || begin_anywhere(freeing, address, free);
}

/* The job may rely on a free's waiting for the device, and the next owner certainly does. */
static inline CUresult wait_for_device(const struct freeing *freeing, CUdeviceptr address,
                                       const struct block_free *free)
{
    unsigned long long id;
    CUresult status = CANNOT_WAIT;
    if (free->visiting && context_identify(&id) && id == free->id)
        status = driver.context_wait();
    if (status == CUDA_SUCCESS)
        return status;
    /* A whole block can be left to the driver, which waits by itself and has its own errors. */
    if (!free->ticket.sub_block)
        return CANNOT_WAIT;
    struct guard guard = guard_enter();
    status = arena_wait(free->owner, freeing, address);
    guard_leave(guard);
    return status;
}

/* Keeps the block, defers its free, lets go of it, or leaves it the job's. */
static inline void end_wait(struct block_free *free, CUresult waited)
{
    struct card *card = free->owner->card;
    struct pool *pool = free->owner->pool;
    card_lock(card);
    if (free->visiting)
        visit_end(&(struct visit){free->owner, false});
    bool may_linger = waited == CUDA_SUCCESS || (waited == CANNOT_WAIT && free->ticket.sub_block);
    bool wake = may_linger && idle_start_aging(card);
    if (waited == CUDA_SUCCESS)
        free->step = pool_free_finish(pool, &free->ticket);
    else if (waited == CANNOT_WAIT)
        free->step = pool_free_drop(pool, &free->ticket);
    else
        pool_free_cancel(pool, &free->ticket);
    if (free->step == POOL_FREE_RELEASE)
        card->accounts.releasing += free->ticket.release.size;
    card_unlock(card);
    if (wake)
        request_finish(card);
}

/* Frees what the pool has let go of: the job's block, or the slab that it has left empty. */
__attribute__((noinline)) static CUresult hand_over(const struct freeing *freeing,
                                                    struct block_free *free)
{
    struct card *card = free->owner->card;
    struct pool_span span = free->ticket.release;
    bool is_slab = free->ticket.sub_block;
    struct guard guard = guard_enter();
    CUresult status = free_in_driver(freeing, span.address);

    card_lock(card);
    card->accounts.releasing -= span.size;
    if (status != CUDA_SUCCESS)
        pool_free_cancel(free->owner->pool, &free->ticket);
    else if (!is_slab)
        timeline_freed(&card->history.timeline, span.size);
    pool_tick(free->owner->pool, clock_ms());
    bool balanced = status == CUDA_SUCCESS && card_stays_balanced(card, 0, span.size);
    card_unlock(card);

    if (!balanced)
        card_rebalance(card, KEEP_AS_IS);
    request_finish(card);
    guard_leave(guard);
    return is_slab ? CUDA_SUCCESS : status;
}

/* A library's memory, the job's of another kind, or a pointer that the shim has never seen. */
__attribute__((noinline)) static CUresult free_unpooled(const struct freeing *freeing,
                                                        CUdeviceptr address)
{
    struct guard guard = guard_enter();
    struct tracked tracked = tracking_find(holding_key(HOLDING_POINTER, address));
    CUresult status = free_in_driver(freeing, address);
    if (status == CUDA_SUCCESS)
        tracking_drop(tracked);
    guard_leave(guard);
    return status;
}

CUresult free_pointer(const struct freeing *freeing, CUdeviceptr address)
{
    struct block_free free;
    if (!begin(freeing, address, &free))
        return free_unpooled(freeing, address);
    if (free.step == POOL_FREE_INVALID)
        return CUDA_ERROR_INVALID_VALUE;
    if (free.step == POOL_FREE_WAIT) {
        CUresult waited = wait_for_device(freeing, address, &free);
        end_wait(&free, waited);
        if (waited != CUDA_SUCCESS && waited != CANNOT_WAIT)
            return waited;
    }
    return free.step == POOL_FREE_RELEASE ? hand_over(freeing, &free) : CUDA_SUCCESS;
}

static bool any_card_has_arena(void)
{
    const struct card *card = cards_first();
    while (card && card->settings.arena.kind == SIZE_UNSET)
        card = card->next;
    return card;
}

bool free_is_left_to_exit(CUdeviceptr address)
{
    return process.state == PROCESS_ACTIVE && any_card_has_arena() && address != driver_freeing &&
           signals_may_have_interrupted();
}
