#include "shim/card/ordered.h"

#include "shim/card/gate.h"
#include "shim/card/shortage.h"

#include <stdlib.h>

struct ordered_pool *ordered_find(const struct card *card, CUmemoryPool handle)
{
    struct ordered_pool *pool = card->ordered;
    while (pool && (pool->handle != handle || pool->state >= ORDERED_ENDING))
        pool = pool->next;
    return pool;
}

static struct ordered_pool *use(struct card *card, CUmemoryPool handle)
{
    struct ordered_pool *pool = ordered_find(card, handle);
    if (!pool && (pool = malloc(sizeof *pool))) {
        *pool = (struct ordered_pool){.next = card->ordered, .handle = handle};
        card->ordered = pool;
    }
    if (pool)
        pool->state = ORDERED_IN_USE;
    else
        shortage_note();
    return pool;
}

void ordered_add(struct card *card, CUmemoryPool handle)
{
    /* A reset may have ended a pool whose handle this one has got. */
    struct ordered_pool *old = ordered_find(card, handle);
    if (old)
        old->state = ORDERED_ENDED;
    use(card, handle);
}

struct ordered_pool *ordered_follow(struct card *card, CUmemoryPool named)
{
    if (named && ordered_find(card, named))
        return use(card, named);
    struct relaxed relaxed;
    if (!gate_relax(&relaxed))
        return NULL;
    CUmemoryPool handle = NULL;
    CUresult status = (named ? driver.pool_default : driver.pool_current)(&handle, card->device);
    gate_restore(&relaxed);
    return status != CUDA_SUCCESS || (named && handle != named) ? NULL : use(card, handle);
}

void ordered_suspend(struct card *card)
{
    for (struct ordered_pool *pool = card->ordered; pool; pool = pool->next)
        if (pool->state == ORDERED_IN_USE)
            pool->state = ORDERED_SUSPENDED;
}

/* Though it only reads, a capture forbids this call. */
static size_t attribute(CUmemoryPool pool, CUmemPool_attribute which)
{
    struct relaxed relaxed;
    if (!gate_relax(&relaxed))
        return 0;
    cuuint64_t value = 0;
    CUresult status = driver.pool_attribute(pool, which, &value);
    gate_restore(&relaxed);
    return status == CUDA_SUCCESS ? value : 0;
}

bool ordered_measure(struct card *card)
{
    bool changed = false;
    for (struct ordered_pool **link = &card->ordered, *pool; (pool = *link);) {
        size_t before = pool->reserved;
        bool in_use = pool->state == ORDERED_IN_USE;
        pool->reserved = in_use ? attribute(pool->handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) : 0;
        changed |= pool->reserved != before;
        if (pool->state == ORDERED_ENDED && !pool->used) {
            *link = pool->next;
            free(pool);
        } else {
            link = &pool->next;
        }
    }
    return changed;
}

size_t ordered_shortfall(const struct ordered_pool *pool, size_t size)
{
    size_t unused = minus(attribute(pool->handle, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT),
                          attribute(pool->handle, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
    return minus(size, unused);
}

void ordered_trim(const struct card *card)
{
    for (const struct ordered_pool *pool = card->ordered; pool; pool = pool->next)
        if (pool->state == ORDERED_IN_USE)
            driver.pool_trim(pool->handle, 0);
}

size_t ordered_bytes(const struct card *card)
{
    size_t bytes = 0;
    for (const struct ordered_pool *pool = card->ordered; pool; pool = pool->next)
        bytes += pool->state == ORDERED_IN_USE ? pool->reserved : pool->used;
    return bytes;
}

bool ordered_can_yield(const struct card *card)
{
    const struct ordered_pool *pool = card->ordered;
    while (pool && pool->state != ORDERED_IN_USE)
        pool = pool->next;
    return pool;
}
