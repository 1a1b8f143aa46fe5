/*
 * What a unit test includes. A test registers itself, so none can be written and left out of the
 * suite. Each runs in a process of its own, and so starts from the library's initial state.
 *
 *     TEST(an_empty_pool_holds_nothing)
 *     {
 *         ck_assert_uint_eq(...);
 *     }
 */
#pragma once

#include <check.h>

/* The one test case of this program. */
TCase *unit_case(void);

/* Runs the body `count` times, with `_i` counting from 0. */
#define TEST_LOOP(name, count)                                \
    static void name##_body(int _i);                          \
    START_TEST(name)                                          \
    {                                                         \
        name##_body(_i);                                      \
    }                                                         \
    END_TEST                                                  \
    __attribute__((constructor)) static void name##_add(void) \
    {                                                         \
        tcase_add_loop_test(unit_case(), name, 0, (count));   \
    }                                                         \
    static void name##_body(int _i __attribute__((unused)))

#define TEST(name) TEST_LOOP(name, 1)
