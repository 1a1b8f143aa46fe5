#include "tests/unit/pool_caller.h"

#include <string.h>

#define LOWEST_ADDRESS UINT64_C(0x7f0000000000)

struct caller *caller_start(size_t arena)
{
    static struct caller caller;
    caller = (struct caller){.pool = pool_create(CALLER_CARD), .arena = arena > 0};
    EXPECT(caller.pool);
    caller.counts = pool_counts(caller.pool);
    if (arena)
        EXPECT(pool_add_slab(caller.pool, caller_driver_alloc(&caller, arena), arena));
    caller_check(&caller);
    return &caller;
}

void caller_end(struct caller *caller)
{
    caller_evict(caller, POOL_EVICT_EMPTY);
    EXPECT(caller->held == 0);
    pool_destroy(caller->pool);
}

void caller_check(const struct caller *caller)
{
    const char *broken = pool_check(caller->pool);
    if (broken)
        ck_abort_msg("broken invariant: %s", broken);
    const struct pool_counts *counts = caller->counts;
    EXPECT(counts->live + counts->idle + counts->slab_free == caller->held);
}

uint64_t caller_driver_alloc(struct caller *caller, size_t size)
{
    EXPECT(caller->allocation_count < CALLER_MOST_ALLOCATIONS);
    struct pool_span span = {LOWEST_ADDRESS, pool_round(size)};
    struct pool_span *next = caller->allocations;
    struct pool_span *end = next + caller->allocation_count++;
    for (; next < end && next->address - span.address < span.size; next++)
        span.address = next->address + next->size;
    memmove(next + 1, next, (size_t)(end - next) * sizeof *next);
    *next = span;
    caller->held += span.size;
    return span.address;
}

const struct pool_span *caller_driver_find(const struct caller *caller, uint64_t address)
{
    for (size_t i = 0; i < caller->allocation_count; i++)
        if (address - caller->allocations[i].address < caller->allocations[i].size)
            return &caller->allocations[i];
    return NULL;
}

void caller_driver_free(struct caller *caller, struct pool_span span)
{
    const struct pool_span *found = caller_driver_find(caller, span.address);
    EXPECT(found && found->address == span.address && found->size == pool_round(span.size));
    size_t i = (size_t)(found - caller->allocations);
    caller->held -= found->size;
    memmove(&caller->allocations[i], found + 1, (--caller->allocation_count - i) * sizeof *found);
}

static uint64_t grow_by_slab(struct caller *caller, size_t size)
{
    struct pool_span slab = {.size = pool_slab_size(caller->pool, size)};
    slab.address = caller_driver_alloc(caller, slab.size);
    if (pool_add_slab(caller->pool, slab.address, slab.size))
        return pool_alloc(caller->pool, size);
    caller_driver_free(caller, slab);
    return 0;
}

static uint64_t grow_by_block(struct caller *caller, size_t size)
{
    struct pool_span block = {.size = pool_block_size(caller->pool, size)};
    block.address = caller_driver_alloc(caller, block.size);
    if (pool_add_block(caller->pool, block.address, block.size, size))
        return block.address;
    caller_driver_free(caller, block);
    return 0;
}

uint64_t caller_alloc(struct caller *caller, size_t size)
{
    uint64_t address = pool_alloc(caller->pool, size);
    if (!address) {
        for (struct pool_span span; (span = pool_evict_excess(caller->pool, size)).address;)
            caller_driver_free(caller, span);
        address = caller->arena ? grow_by_slab(caller, size) : grow_by_block(caller, size);
    }
    caller_check(caller);
    return address;
}

enum pool_free caller_free(struct caller *caller, uint64_t address)
{
    struct pool_ticket ticket;
    enum pool_free answer = pool_free_begin(caller->pool, address, &ticket);
    if (answer == POOL_FREE_WAIT)
        answer = pool_free_finish(caller->pool, &ticket);
    EXPECT(answer == POOL_FREE_DONE || answer == POOL_FREE_RELEASE);
    if (answer == POOL_FREE_RELEASE)
        caller_driver_free(caller, ticket.release);
    caller_check(caller);
    return answer;
}

uint64_t caller_churn(struct caller *caller, size_t size)
{
    caller_free(caller, caller_alloc(caller, size));
    uint64_t address = caller_alloc(caller, size);
    EXPECT(caller_free(caller, address) == POOL_FREE_DONE);
    return address;
}

void caller_evict(struct caller *caller, enum pool_evict which)
{
    for (struct pool_span span; (span = pool_evict(caller->pool, which)).address;)
        caller_driver_free(caller, span);
    caller_check(caller);
}

void caller_wait(struct caller *caller, uint64_t ms)
{
    for (uint64_t end = caller->now + ms; caller->now < end;) {
        caller->now = caller->now + POOL_TICK_MS < end ? caller->now + POOL_TICK_MS : end;
        pool_tick(caller->pool, caller->now);
        caller_evict(caller, POOL_EVICT_AGED);
    }
}
