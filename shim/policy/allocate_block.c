/* cuMemAlloc: from the pool if it can be, else a new slab for the arena or a new whole block. */
#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/policy/admit.h"
#include "shim/policy/context.h"
#include "shim/policy/release.h"
#include "shim/policy/settle.h"

struct block_allocation {
    struct allocation allocation;
    CUresult (*real)(CUdeviceptr *, size_t);
    CUdeviceptr *address;
    size_t size; /* what the driver is asked for */
};

static CUresult attempt_block(struct allocation *allocation)
{
    const struct block_allocation *block = (struct block_allocation *)allocation;
    CUresult status = block->real(block->address, block->size);
    if (status == CUDA_SUCCESS)
        allocation->key = holding_key(HOLDING_POINTER, *block->address);
    return status;
}

static void add_slab(struct context *context, struct block_allocation slab, size_t size)
{
    CUdeviceptr address;
    slab.address = &address;
    slab.size = slab.allocation.asked = slab.allocation.bytes = size;
    slab.allocation.optional = true;
    struct visit visit;
    if (admit(context, &slab.allocation) == CUDA_SUCCESS &&
        !pool_add_slab(context->pool, address, size) && visit_context(&visit, context)) {
        context_release(context, (struct pool_span){address, size});
        visit_end(&visit);
    }
    admit_done(context, &slab.allocation);
}

/* Takes the first slab, or grows by another, within the offer. Beyond that the request is for a
 * whole block, which may be lent or refused. */
static uint64_t from_arena(struct context *context, const struct block_allocation *block)
{
    struct card *card = context->card;
    size_t size = block->size;
    uint64_t address = release_reclaim(context) ? pool_alloc(context->pool, size) : 0;
    if (address || card_measure(card) != CUDA_SUCCESS)
        return address;
    card_start(card);
    if (!card->has_arena) {
        size_t asked = size_resolve(settings()->arena, card->budget.terms.total, 0);
        size_t first = whole_grains(min(max(asked, BUDGET_GRAIN), budget_offer(&card->budget)));
        card->has_arena = true;
        if (first)
            add_slab(context, *block, first);
        log_info("GPU %d: an arena of %s", card->device, size_format(context->counts->slabs).text);
        if ((address = pool_alloc(context->pool, size)))
            return address;
    }
    size_t grown =
        min(pool_slab_size(context->pool, size), whole_grains(budget_offer(&card->budget)));
    if (grown < pool_round(size))
        return 0;
    add_slab(context, *block, grown);
    return pool_alloc(context->pool, size);
}

/* Keeps the pool within its cap, once it has grown by `size`. */
static void evict_excess(struct context *context, size_t size)
{
    struct visit visit;
    if (context->counts->idle && !process.captures && visit_context(&visit, context)) {
        for (struct pool_span span; (span = pool_evict_excess(context->pool, size)).address;)
            context_release(context, span);
        visit_end(&visit);
    }
}

static CUresult whole_block(struct context *context, struct block_allocation *block)
{
    size_t size = block->size;
    block->size = pool_block_size(context->pool, size);
    CUresult status = admit(context, &block->allocation);
    if (status == CUDA_SUCCESS) {
        /* If this fails the block is still good, and its free will go to the driver. */
        pool_add_block(context->pool, *block->address, block->size, size);
        timeline_allocated(&context->card->timeline, size);
    }
    admit_done(context, &block->allocation);
    return status;
}

/* Unlocks the context's card. A library's request has no context here. */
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
    if (!context)
        return allocate_unpooled(&block.allocation);
    pool_tick(context->pool, clock_ms());
    evict_excess(context, size);
    bool arena = settings()->arena.kind != SIZE_UNSET && context->may_borrow && !process.captures &&
                 !process.has_unknown_peers && size <= context->card->total;
    uint64_t found = arena ? from_arena(context, &block) : 0;
    CUresult status = CUDA_SUCCESS;
    if (found)
        *address = found;
    else
        status = whole_block(context, &block);
    settle_leave(context->card);
    return status;
}

CUresult allocate_block(CUresult (*real)(CUdeviceptr *, size_t), const struct origin *origin,
                        CUdeviceptr *address, size_t size)
{
    if (origin->library)
        return miss(NULL, real, origin, address, size);
    struct context *context = context_enter();
    if (!context)
        return real(address, size);
    uint64_t found = pool_alloc(context->pool, size);
    if (!found)
        return miss(context, real, origin, address, size);
    card_unlock(context->card);
    *address = found;
    return CUDA_SUCCESS;
}
