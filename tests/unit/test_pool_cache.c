/* The pool's rules for whole blocks, one example each. */
#include "tests/unit/pool_caller.h"
#include "tests/unit/unit.h"

static struct pool_ticket begin_wait(struct caller *c, uint64_t address)
{
    struct pool_ticket ticket;
    ck_assert_int_eq(pool_free_begin(c->pool, address, &ticket), POOL_FREE_WAIT);
    return ticket;
}

/* A live block whose free would be kept. */
static uint64_t churning_block(struct caller *c, size_t size)
{
    caller_churn(c, size);
    return caller_alloc(c, size);
}

TEST(sizes_are_rounded_as_the_driver_rounds_them)
{
    ck_assert_uint_eq(pool_round(0), 0);
    ck_assert_uint_eq(pool_round(1), 512);
    ck_assert_uint_eq(pool_round(513), 1024);
    ck_assert_uint_eq(pool_round(MiB), MiB);
    ck_assert_uint_eq(pool_round(MiB + 1), 2 * MiB);
    ck_assert_uint_eq(pool_round(2 * MiB + 1), 4 * MiB);
    ck_assert_uint_eq(pool_round(SIZE_MAX), SIZE_MAX);
}

TEST_LOOP(an_empty_or_impossible_request_is_left_to_the_driver, 2)
{
    struct caller *c = caller_start(_i ? 64 * MiB : 0);
    caller_churn(c, 512);
    const size_t sizes[] = {0, 4 * TiB + 512, SIZE_MAX - 511, SIZE_MAX};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        ck_assert_uint_eq(pool_alloc(c->pool, sizes[i]), 0);
        ck_assert_uint_eq(pool_block_size(c->pool, sizes[i]), sizes[i]);
        ck_assert_uint_eq(pool_evict_excess(c->pool, sizes[i]).address, 0);
        ck_assert(!pool_add_block(c->pool, 512, sizes[i], sizes[i]));
        ck_assert(!pool_add_slab(c->pool, 512, sizes[i]));
    }
    caller_end(c);
}

TEST_LOOP(a_size_of_any_scale_is_kept_only_once_it_churns, 39)
{
    struct caller *c = caller_start(0);
    size_t size = (size_t)1 << _i;
    ck_assert_int_eq(caller_free(c, caller_alloc(c, size)), POOL_FREE_RELEASE);
    uint64_t address = caller_alloc(c, size);
    ck_assert_int_eq(caller_free(c, address), POOL_FREE_DONE);
    ck_assert_uint_eq(pool_alloc(c->pool, size), address);
    ck_assert_uint_eq(c->counts->hits, 1);
    ck_assert_uint_eq(c->counts->misses, 2);
}

TEST(asking_again_after_a_pause_is_not_churn)
{
    struct caller *c = caller_start(0);
    caller_free(c, caller_alloc(c, MiB));
    caller_wait(c, POOL_LINGER_MS);
    ck_assert_int_eq(caller_free(c, caller_alloc(c, MiB)), POOL_FREE_RELEASE);
}

TEST(a_size_that_has_stopped_churning_is_freed_at_once)
{
    struct caller *c = caller_start(0);
    uint64_t address = churning_block(c, MiB);
    caller_wait(c, POOL_LINGER_MS);
    ck_assert_int_eq(caller_free(c, address), POOL_FREE_RELEASE);
}

TEST(a_size_in_steady_use_never_goes_back_to_the_driver)
{
    struct caller *c = caller_start(0);
    caller_churn(c, MiB);
    for (int i = 0; i < 20; i++) {
        caller_wait(c, POOL_LINGER_MS - POOL_TICK_MS);
        caller_free(c, caller_alloc(c, MiB));
    }
    ck_assert_uint_eq(c->counts->hits, 20);
}

TEST(a_spare_block_ages_while_another_of_its_size_is_in_use)
{
    struct caller *c = caller_start(0);
    uint64_t spare = churning_block(c, MiB);
    uint64_t busy = caller_alloc(c, MiB);
    caller_free(c, spare);
    caller_free(c, busy);
    while (c->now < POOL_LINGER_MS) {
        ck_assert_uint_eq(c->counts->idle, 2 * MiB);
        caller_free(c, caller_alloc(c, MiB));
        caller_wait(c, POOL_TICK_MS);
    }
    ck_assert_uint_eq(c->counts->idle, MiB);
    ck_assert_uint_eq(pool_alloc(c->pool, MiB), busy);
}

TEST(a_late_tick_does_not_turn_time_back)
{
    struct caller *c = caller_start(0);
    caller_churn(c, MiB);
    pool_tick(c->pool, POOL_LINGER_MS);
    pool_tick(c->pool, 1);
    ck_assert_uint_eq(pool_evict(c->pool, POOL_EVICT_AGED).size, MiB);
}

TEST(a_block_serves_half_its_size_but_no_less)
{
    struct caller *c = caller_start(0);
    uint64_t address = caller_churn(c, 16 * MiB);
    ck_assert_uint_eq(pool_alloc(c->pool, 6 * MiB), 0);
    ck_assert_uint_eq(pool_alloc(c->pool, 16 * MiB + 1), 0);
    ck_assert_uint_eq(pool_alloc(c->pool, 8 * MiB), address);
    ck_assert_uint_eq(c->counts->live, 16 * MiB);
    ck_assert_uint_eq(c->counts->asked, 8 * MiB);
}

TEST(slack_stays_under_a_hundredth_of_the_card)
{
    struct caller *c = caller_start(0);
    uint64_t first = churning_block(c, 200 * MiB);
    caller_free(c, caller_alloc(c, 200 * MiB));
    caller_free(c, first);
    ck_assert_uint_eq(pool_alloc(c->pool, 100 * MiB), first);
    ck_assert_uint_eq(pool_alloc(c->pool, 100 * MiB), 0);
    ck_assert_uint_ne(pool_alloc(c->pool, 140 * MiB), 0);
}

TEST(the_cap_evicts_the_largest_first_and_no_more_than_it_must)
{
    struct caller *c = caller_start(0);
    caller_churn(c, 1000 * MiB);
    caller_churn(c, 50 * MiB);
    ck_assert_uint_eq(pool_evict_excess(c->pool, 200 * MiB).address, 0);
    ck_assert_uint_eq(pool_evict_excess(c->pool, 202 * MiB).size, 1000 * MiB);
    ck_assert_uint_eq(pool_evict_excess(c->pool, 202 * MiB).address, 0);
}

TEST(a_small_job_may_keep_64_mib_beyond_its_peak)
{
    struct caller *c = caller_start(0);
    caller_churn(c, 100 * MiB);
    ck_assert_uint_eq(pool_evict_excess(c->pool, 64 * MiB).address, 0);
    ck_assert_uint_eq(pool_evict_excess(c->pool, 66 * MiB).size, 100 * MiB);
}

TEST(a_job_whose_rounding_alone_passes_the_cap_still_reuses_its_blocks)
{
    struct caller *c = caller_start(0);
    for (int i = 0; i < 100; i++)
        caller_alloc(c, MiB + 1);
    uint64_t address = caller_churn(c, MiB + 1);
    ck_assert_uint_eq(pool_evict_excess(c->pool, 64 * MiB).address, 0);
    ck_assert_uint_eq(pool_evict_excess(c->pool, 66 * MiB).address, address);
}

TEST(with_keeping_off_the_driver_sees_every_request_as_it_was_made)
{
    struct caller *c = caller_start(0);
    pool_keep_idle(c->pool, false);
    ck_assert_uint_eq(pool_block_size(c->pool, 1000), 1000);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(caller_free(c, caller_alloc(c, 1024)), POOL_FREE_RELEASE);
}

TEST(a_block_that_was_not_rounded_is_never_kept)
{
    struct caller *c = caller_start(0);
    churning_block(c, 1000);
    pool_keep_idle(c->pool, false);
    uint64_t address = caller_alloc(c, 1000);
    pool_keep_idle(c->pool, true);
    ck_assert_int_eq(caller_free(c, address), POOL_FREE_RELEASE);
}

TEST_LOOP(a_block_pinned_by_any_pointer_into_it_is_never_kept, 3)
{
    const size_t offsets[] = {0, 999, 1023};
    struct caller *c = caller_start(0);
    uint64_t address = churning_block(c, 1000);
    ck_assert_int_eq(pool_pin(c->pool, address + offsets[_i]), _i < 2 ? POOL_WHOLE : POOL_VACANT);
    ck_assert_int_eq(caller_free(c, address), POOL_FREE_RELEASE);
}

TEST_LOOP(what_changes_during_the_wait_is_respected, 2)
{
    struct caller *c = caller_start(0);
    uint64_t address = churning_block(c, MiB);
    struct pool_ticket ticket = begin_wait(c, address);
    if (_i)
        pool_pin(c->pool, address);
    else
        pool_keep_idle(c->pool, false);
    ck_assert_int_eq(pool_free_finish(c->pool, &ticket), POOL_FREE_RELEASE);
    ck_assert_uint_eq(ticket.release.address, address);
}

TEST(a_block_is_neither_reused_nor_freed_again_during_the_wait)
{
    struct caller *c = caller_start(0);
    uint64_t address = churning_block(c, MiB);
    struct pool_ticket ticket = begin_wait(c, address);
    struct pool_ticket other;
    ck_assert_uint_eq(pool_alloc(c->pool, MiB), 0);
    ck_assert_int_eq(pool_free_begin(c->pool, address, &other), POOL_FREE_INVALID);
    ck_assert_int_eq(pool_free_begin(c->pool, address + 512, &other), POOL_FREE_UNKNOWN);
    ck_assert_int_eq(pool_free_finish(c->pool, &ticket), POOL_FREE_DONE);
    ck_assert_int_eq(pool_free_begin(c->pool, address, &other), POOL_FREE_INVALID);
}

TEST(a_free_that_the_driver_refuses_does_not_unpin_the_block)
{
    struct caller *c = caller_start(0);
    uint64_t address = churning_block(c, MiB);
    struct pool_ticket ticket;
    pool_pin(c->pool, address);
    ck_assert_int_eq(pool_free_begin(c->pool, address, &ticket), POOL_FREE_RELEASE);
    pool_free_cancel(c->pool, &ticket);
    ck_assert_uint_eq(c->counts->live, MiB);
    ck_assert_int_eq(caller_free(c, address), POOL_FREE_RELEASE);
}

TEST(a_block_freed_behind_the_pools_back_gives_way_to_its_successor)
{
    struct caller *c = caller_start(0);
    uint64_t address = caller_alloc(c, MiB);
    caller_driver_free(c, (struct pool_span){address, MiB});
    ck_assert_uint_eq(caller_alloc(c, 4 * MiB), address);
    ck_assert_uint_eq(c->counts->live, 4 * MiB);
}

TEST_LOOP(a_ticket_from_before_a_reset_touches_nothing, 2)
{
    struct caller *c = caller_start(_i ? 64 * MiB : 0);
    uint64_t address = churning_block(c, MiB);
    struct pool_ticket ticket = begin_wait(c, address);
    pool_forget(c->pool);
    caller_driver_free(c, c->allocations[0]);
    ck_assert_uint_eq(caller_alloc(c, MiB), address);

    ck_assert_int_eq(pool_free_finish(c->pool, &ticket), POOL_FREE_DONE);
    ck_assert_int_eq(pool_free_drop(c->pool, &ticket), POOL_FREE_DONE);
    pool_free_cancel(c->pool, &ticket);
    ck_assert_uint_eq(c->counts->live, MiB);
    caller_free(c, address);
    caller_end(c);
}
