#include "shim/base/size.h"
#include "shim/rules/deadlock.h"
#include "tests/unit/unit.h"

#define WAITER(id_, holds_, lacks_)                                        \
    {                                                                      \
        .id = (id_), .waiting_ms = 1, .holds = (holds_), .lacks = (lacks_) \
    }
#define NOTICES(...)                                   \
    (&(struct notices){(struct notice[]){__VA_ARGS__}, \
                       sizeof((struct notice[]){__VA_ARGS__}) / sizeof(struct notice)})

/* The victim's id or 0, which must be the same in whatever order the notices were read. */
static uint64_t victim(struct notices *notices)
{
    const struct notice *found = deadlock_victim(notices);
    uint64_t id = found ? found->id : 0;
    for (size_t turn = 1; turn < notices->count; turn++) {
        struct notice first = notices->list[0];
        for (size_t i = 1; i < notices->count; i++)
            notices->list[i - 1] = notices->list[i];
        notices->list[notices->count - 1] = first;
        found = deadlock_victim(notices);
        ck_assert_uint_eq(found ? found->id : 0, id);
    }
    return id;
}

TEST(of_two_that_wait_for_each_other_the_smaller_gives_way)
{
    ck_assert_uint_eq(victim(NOTICES(WAITER(1, 9, 2), WAITER(2, 6, 2))), 2);
}

TEST(of_two_alike_just_one_does)
{
    ck_assert_uint_eq(victim(NOTICES(WAITER(1, 6, 6), WAITER(2, 6, 6))), 1);
}

TEST(one_whose_end_would_help_nobody_is_spared)
{
    ck_assert_uint_eq(victim(NOTICES(WAITER(1, 9, 6), WAITER(2, 6, 7), WAITER(3, 1, 1))), 2);
}

TEST(where_no_one_end_would_do_the_largest_goes)
{
    ck_assert_uint_eq(victim(NOTICES(WAITER(1, 3, 5), WAITER(2, 4, 5), WAITER(3, 2, 5))), 2);
}

TEST(nobody_gives_way_while_one_needs_only_what_those_that_do_not_wait_have)
{
    ck_assert_uint_eq(victim(NOTICES(WAITER(1, 9, 2), WAITER(2, 6, 2), WAITER(3, 1, 0))), 0);
}

TEST(one_that_holds_nothing_or_does_not_wait_is_no_part_of_it)
{
    struct notice idle = {.id = 4, .holds = 5, .lacks = 1};
    ck_assert_uint_eq(victim(NOTICES(WAITER(1, 9, 2), WAITER(3, 0, 1), idle)), 0);
    ck_assert_uint_eq(victim(NOTICES(WAITER(1, 9, 7), WAITER(2, 6, 7), WAITER(3, 0, 0), idle)), 1);
}

TEST(what_the_other_waiters_hold_is_summed_whatever_they_say)
{
    struct notice idle = {.id = 4, .holds = 5};
    ck_assert_uint_eq(
        deadlock_waiters_hold(
            NOTICES(WAITER(1, 9, 0), WAITER(2, 6, 0), idle, WAITER(3, UINT64_MAX, 0)), 2),
        SIZE_LARGEST + 9);
}
