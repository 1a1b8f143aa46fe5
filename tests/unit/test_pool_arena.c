/* The pool's rules for slabs and sub-blocks, one example each. */
#include "pool/state.h"
#include "tests/unit/pool_caller.h"
#include "tests/unit/unit.h"

#define ARENA (64 * MiB)

static void defer(struct caller *c, uint64_t address)
{
    struct pool_ticket ticket;
    ck_assert_int_eq(pool_free_begin(c->pool, address, &ticket), POOL_FREE_WAIT);
    ck_assert(ticket.sub_block);
    ck_assert_int_eq(pool_free_drop(c->pool, &ticket), POOL_FREE_DONE);
    caller_check(c);
}

/* A size between two bins' limits is one that classic TLSF could not give out whole. */
TEST(a_whole_slab_can_be_had_in_one_request)
{
    struct caller *c = caller_start(15 * GiB + 2 * MiB);
    ck_assert_uint_eq(pool_largest_fit(c->pool), 15 * GiB + 2 * MiB);
    ck_assert_uint_eq(pool_alloc(c->pool, 15 * GiB + 2 * MiB + 1), 0);
    ck_assert_uint_ne(pool_alloc(c->pool, 15 * GiB + 2 * MiB), 0);
    ck_assert_uint_eq(pool_largest_fit(c->pool), 0);
}

TEST(sub_blocks_are_packed_at_512_bytes_whatever_their_size)
{
    struct caller *c = caller_start(ARENA);
    uint64_t first = caller_alloc(c, 1);
    ck_assert_uint_eq(caller_alloc(c, MiB + 1), first + 512);
    ck_assert_uint_eq(caller_alloc(c, 1), first + MiB + 1024);
}

TEST_LOOP(neighbours_merge_in_whatever_order_they_are_freed, 6)
{
    const int orders[6][3] = {{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    struct caller *c = caller_start(3 * KiB);
    uint64_t blocks[3];
    for (int i = 0; i < 3; i++)
        blocks[i] = caller_alloc(c, KiB);
    for (int i = 0; i < 3; i++)
        caller_free(c, blocks[orders[_i][i]]);
    ck_assert_uint_eq(pool_alloc(c->pool, 3 * KiB), blocks[0]);
}

TEST(the_first_slab_goes_only_when_asked_for_and_empty)
{
    struct caller *c = caller_start(ARENA);
    uint64_t low = caller_alloc(c, MiB);
    uint64_t high = caller_alloc(c, MiB);
    caller_free(c, low);
    caller_evict(c, POOL_EVICT_EMPTY);
    caller_free(c, high);
    caller_wait(c, 2 * POOL_LINGER_MS);
    caller_evict(c, POOL_EVICT_IDLE);
    ck_assert_uint_eq(c->held, ARENA);
    caller_end(c);
}

TEST(a_grown_slab_goes_back_with_its_last_block)
{
    struct caller *c = caller_start(ARENA);
    caller_alloc(c, ARENA);
    uint64_t first = caller_alloc(c, MiB);
    uint64_t second = caller_alloc(c, MiB);
    ck_assert_uint_eq(c->allocation_count, 2);
    ck_assert_int_eq(caller_free(c, first), POOL_FREE_DONE);
    ck_assert_int_eq(caller_free(c, second), POOL_FREE_RELEASE);
    ck_assert_uint_eq(c->held, ARENA);
}

TEST(a_job_at_the_edge_of_its_arena_keeps_a_slab_until_it_ages)
{
    struct caller *c = caller_start(ARENA);
    caller_alloc(c, ARENA);
    for (size_t size = 1; size <= 100; size++)
        caller_free(c, caller_alloc(c, size * KiB));
    ck_assert_uint_eq(c->counts->misses, 3);
    caller_wait(c, POOL_LINGER_MS);
    ck_assert_uint_eq(c->held, ARENA);
}

TEST(with_keeping_off_an_empty_slab_never_waits)
{
    struct caller *c = caller_start(ARENA);
    pool_keep_idle(c->pool, false);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(caller_free(c, caller_alloc(c, 2 * ARENA)), POOL_FREE_RELEASE);
}

TEST(the_first_slab_is_used_before_a_better_fit_in_a_grown_one)
{
    struct caller *c = caller_start(ARENA);
    uint64_t first = caller_alloc(c, ARENA);
    caller_alloc(c, MiB);
    caller_free(c, first);
    ck_assert_uint_eq(caller_alloc(c, MiB), first);
}

TEST(the_base_of_a_slab_never_reaches_the_driver_as_a_double_free)
{
    struct caller *c = caller_start(ARENA);
    uint64_t base = caller_alloc(c, MiB);
    struct pool_ticket ticket;
    caller_free(c, base);
    ck_assert_int_eq(pool_free_begin(c->pool, base, &ticket), POOL_FREE_INVALID);
}

TEST(only_what_was_deferred_before_the_mark_is_reclaimed)
{
    struct caller *c = caller_start(ARENA);
    uint64_t early = caller_alloc(c, ARENA / 2);
    uint64_t late = caller_alloc(c, ARENA / 2);
    defer(c, early);
    uint64_t mark = pool_deferred_mark(c->pool);
    defer(c, late);
    ck_assert_uint_eq(pool_alloc(c->pool, 1), 0);

    pool_reclaim(c->pool, mark);
    pool_reclaim(c->pool, mark);
    ck_assert_uint_eq(c->counts->deferred, ARENA / 2);
    ck_assert_uint_eq(pool_alloc(c->pool, ARENA / 2), early);
}

TEST(a_mark_from_before_a_reset_reclaims_nothing)
{
    struct caller *c = caller_start(ARENA);
    defer(c, caller_alloc(c, MiB));
    uint64_t mark = pool_deferred_mark(c->pool);
    pool_forget(c->pool);
    ck_assert(pool_add_slab(c->pool, c->allocations[0].address, ARENA));
    defer(c, caller_alloc(c, MiB));
    pool_reclaim(c->pool, mark);
    ck_assert_uint_eq(c->counts->deferred, MiB);
}

TEST(a_slab_that_could_not_be_cut_evenly_is_refused)
{
    struct caller *c = caller_start(0);
    ck_assert(!pool_add_slab(c->pool, GiB + 256, ARENA));
    ck_assert(!pool_add_slab(c->pool, GiB, ARENA + 1));
    caller_end(c);
}

TEST(the_checker_notices_damage)
{
    struct caller *c = caller_start(ARENA);
    struct block *block = table_at(&c->pool->table, caller_alloc(c, MiB));

    block->units++;
    ck_assert_str_eq(pool_check(c->pool), "sub-blocks cover their slab");
    block->units--;
    block->asked--;
    ck_assert_str_eq(pool_check(c->pool), "asked is exact");
    block->asked++;
    bins_remove(&c->pool->arena.free[BLOCK_IN_FIRST_SLAB], block->above);
    ck_assert_str_eq(pool_check(c->pool), "a block that the job does not own is on a list");
}
