#include "shim/requests/block.h"

#include "shim/base/clock.h"
#include "shim/card/context.h"
#include "shim/card/idle.h"
#include "shim/requests/arena.h"
#include "shim/stacks/capture.h"

static CUresult attempt_block(struct allocation *allocation)
{
    const struct block_allocation *block = (struct block_allocation *)allocation;
    CUresult status = block->real(block->address, block->size);
    if (status == CUDA_SUCCESS)
        allocation->key = holding_key(HOLDING_POINTER, *block->address);
    return status;
}

static void record_block(struct allocation *allocation, struct card *card, struct context *context)
{
    const struct block_allocation *block = (struct block_allocation *)allocation;
    if (context->alive &&
        !pool_add_block(context->pool, *block->address, block->size, allocation->asked))
        holdings_add(&card->holdings, allocation->key, allocation->bytes,
                     &card->holdings.bytes[LIBRARY_NONE], context);
    timeline_allocated(&card->history.timeline, allocation->asked);
}

__attribute__((noinline)) static CUresult miss(struct context *context,
                                               CUresult (*real)(CUdeviceptr *, size_t),
                                               const struct origin *origin, CUdeviceptr *address,
                                               size_t size)
{
    struct block_allocation block = {
        {*origin, size, pool_round(size), DEVICE_CURRENT, .attempt = attempt_block},
        real,
        address,
        size,
    };
    /* A block in the pool would pass to its next owner unseen. */
    if (!context || origin->library || stacks_wanted() || card_is_observed(context->card))
        return alloc_from_driver(&block.allocation, context);

    card_lock(context->card);
    pool_tick(context->pool, clock_ms());
    bool has_idle = context->counts->idle;
    size_t rounded = pool_block_size(context->pool, size);
    card_unlock(context->card);
    if (has_idle)
        idle_evict_excess(context, size);
    if (arena_serve(context, &block))
        return CUDA_SUCCESS;
    block.size = rounded;
    block.allocation.record = record_block;
    return alloc_from_driver(&block.allocation, context);
}

CUresult block_alloc(CUresult (*real)(CUdeviceptr *, size_t), const struct origin *origin,
                     CUdeviceptr *address, size_t size)
{
    struct context *context = context_current();
    uint64_t found = 0;
    if (context && !origin->library) {
        card_lock(context->card);
        found = pool_alloc(context->pool, size);
        card_unlock(context->card);
    }
    if (found) {
        *address = found;
        return CUDA_SUCCESS;
    }
    struct guard guard = guard_enter();
    CUresult status = miss(context, real, origin, address, size);
    guard_leave(guard);
    return status;
}
