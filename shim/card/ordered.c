#include "shim/card/ordered.h"

#include "shim/card/gate.h"

static size_t index_of(const struct ordered *ordered, CUmemoryPool pool)
{
    size_t index = 0;
    while (index < ordered->count && ordered->pools[index] != pool)
        index++;
    return index;
}

bool ordered_has(const struct card *card, CUmemoryPool pool)
{
    return index_of(&card->epoch.ordered, pool) < card->epoch.ordered.count;
}

void ordered_add(struct card *card, CUmemoryPool pool)
{
    struct ordered *ordered = &card->epoch.ordered;
    if (!ordered_has(card, pool) && ordered->count < ORDERED_POOLS)
        ordered->pools[ordered->count++] = pool;
}

void ordered_remove(struct card *card, CUmemoryPool pool)
{
    struct ordered *ordered = &card->epoch.ordered;
    size_t index = index_of(ordered, pool);
    if (index < ordered->count)
        ordered->pools[index] = ordered->pools[--ordered->count];
}

CUmemoryPool ordered_follow(struct card *card, CUmemoryPool named)
{
    if (named && ordered_has(card, named))
        return named;
    struct relaxed relaxed;
    if (!gate_relax(&relaxed))
        return NULL;
    CUmemoryPool pool = NULL;
    CUresult status = (named ? driver.pool_default : driver.pool_current)(&pool, card->device);
    gate_restore(&relaxed);
    if (status != CUDA_SUCCESS || (named && pool != named))
        return NULL;
    ordered_add(card, pool);
    return pool;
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
    struct ordered *ordered = &card->epoch.ordered;
    size_t before = ordered->reserved;
    ordered->reserved = 0;
    for (size_t i = 0; i < ordered->count; i++)
        ordered->reserved += attribute(ordered->pools[i], CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
    return ordered->reserved != before;
}

size_t ordered_shortfall(CUmemoryPool pool, size_t size)
{
    size_t unused = minus(attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT),
                          attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
    return minus(size, unused);
}

void ordered_trim(const struct card *card)
{
    for (size_t i = 0; i < card->epoch.ordered.count; i++)
        driver.pool_trim(card->epoch.ordered.pools[i], 0);
}
