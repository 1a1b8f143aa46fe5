#include "shim/policy/ordered.h"

#include "shim/base/driver.h"
#include "shim/policy/budget.h"
#include "shim/policy/capture.h"

static size_t index_of(const struct ordered *ordered, CUmemoryPool pool)
{
    size_t index = 0;
    while (index < ordered->count && ordered->pools[index] != pool)
        index++;
    return index;
}

bool ordered_has(const struct ordered *ordered, CUmemoryPool pool)
{
    return index_of(ordered, pool) < ordered->count;
}

void ordered_add(struct ordered *ordered, CUmemoryPool pool)
{
    if (!ordered_has(ordered, pool) && ordered->count < ORDERED_POOLS)
        ordered->pools[ordered->count++] = pool;
}

void ordered_remove(struct ordered *ordered, CUmemoryPool pool)
{
    size_t index = index_of(ordered, pool);
    if (index < ordered->count)
        ordered->pools[index] = ordered->pools[--ordered->count];
}

/* Though it only reads, a capture forbids this call. */
static size_t attribute(CUmemoryPool pool, CUmemPool_attribute which)
{
    struct relaxed relaxed;
    if (!capture_relax(&relaxed))
        return 0;
    cuuint64_t value = 0;
    CUresult status = driver.pool_attribute(pool, which, &value);
    capture_restore(&relaxed);
    return status == CUDA_SUCCESS ? value : 0;
}

bool ordered_measure(struct ordered *ordered)
{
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

void ordered_trim(const struct ordered *ordered)
{
    for (size_t i = 0; i < ordered->count; i++)
        driver.pool_trim(ordered->pools[i], 0);
}
