#include "shim/rules/hold.h"
#include "tests/unit/budgets.h"

enum { MINUTE_MS = 60000, BEGAN_MS = 1000, LIBRARY_MS = 20000 };

static const struct hold running = {.started_ms = BEGAN_MS, .library_ms = LIBRARY_MS};

static struct budget with_a_handle(void)
{
    struct budget budget = filled();
    budget.has_handle = true;
    return budget;
}

TEST(a_process_is_starting_for_its_first_minute_unless_it_has_a_handle)
{
    struct budget budget = filled();
    ck_assert(hold_is_starting(&running, &budget, BEGAN_MS + MINUTE_MS - 1));
    ck_assert(!hold_is_starting(&running, &budget, BEGAN_MS + MINUTE_MS));
    budget.has_handle = true;
    ck_assert(!hold_is_starting(&running, &budget, BEGAN_MS));
}

TEST(a_quarter_is_held_once_no_library_has_taken_memory_for_a_minute)
{
    struct budget budget = with_a_handle();
    assert_mib(hold_wanted(&running, &budget, LIBRARY_MS + MINUTE_MS - 1), 1024);
    assert_mib(hold_wanted(&running, &budget, LIBRARY_MS + MINUTE_MS), 256);
}

TEST(no_more_is_held_than_is_owed)
{
    struct budget budget = with_a_handle();
    other_takes(&budget, 924 * MiB);
    assert_mib(hold_wanted(&running, &budget, LIBRARY_MS), 100);
    assert_mib(hold_wanted(&running, &budget, LIBRARY_MS + MINUTE_MS), 100);
}

TEST(all_is_held_for_a_first_handle_however_late_it_comes)
{
    struct budget budget = filled();
    assert_mib(hold_wanted(&running, &budget, UINT32_MAX), 1024);
}

TEST(a_fixed_reserve_does_not_shrink_with_time)
{
    struct budget budget = with_a_handle();
    budget.terms.fixed = true;
    assert_mib(hold_wanted(&running, &budget, UINT32_MAX), 1024);
}

TEST(nothing_is_held_for_two_seconds_after_a_pause)
{
    struct budget budget = filled();
    struct hold hold = running;
    hold_pause(&hold, 5000);
    assert_mib(hold_wanted(&hold, &budget, 6999), 0);
    assert_mib(hold_wanted(&hold, &budget, 7000), 1024);
}

TEST(what_was_let_go_for_a_neighbour_is_taken_back_only_beyond_that_neighbours_reserve)
{
    struct budget budget = filled();
    struct hold hold = running;
    assert_mib(hold_growth(&hold, &budget, 1500 * MiB), 1500);
    hold.yielded = true;
    assert_mib(hold_growth(&hold, &budget, 1500 * MiB), 1500 - 1024);
    assert_mib(hold_growth(&hold, &budget, 1000 * MiB), 0);
}

TEST(a_process_that_takes_the_reserve_over_holds_it_at_once)
{
    struct budget budget = filled();
    struct hold hold = {.yielded = true};
    hold_pause(&hold, 5000);
    hold_take_over(&hold);
    assert_mib(hold_wanted(&hold, &budget, 5000), 1024);
    assert_mib(hold_growth(&hold, &budget, GiB), 1024);
}

TEST(taking_over_does_not_end_a_pause_made_for_its_own_library)
{
    struct hold hold = running;
    hold_pause(&hold, 5000);
    hold_take_over(&hold);
    ck_assert(hold_is_paused(&hold, 5000));
}
