/* The rules: a job's limit, and a card's reserves. */
#include "shim/base/size.h"
#include "shim/share/tally.h"
#include "tests/unit/state.h"
#include "tests/unit/unit.h"

#include <string.h>
#include <unistd.h>

static struct share a, b, c;

static void publish_charge(struct share *share, size_t charge)
{
    share_publish(share, &(struct share_figures){.charge = charge});
}

/* Asks for a reserve and holds the answer, as the shim does. */
static size_t settle(struct share *share, size_t want)
{
    size_t held = share_hold(share, want);
    share_publish(share, &(struct share_figures){.charge = held, .held = held});
    return held;
}

/* Leaves `share` as a process would that was stopped while its rise was being decided. */
static void stop_while_asking(struct share *share, size_t charge)
{
    struct ledger_use use;
    share->record.asked = charge;
    ck_assert_int_eq(ledger_open(&share->ledger, &share->record, &use), 0);
    ck_assert_int_eq(ledger_write(&share->ledger, &use, &share->record), 0);
    ledger_close(&use);
}

TEST(a_jobs_processes_share_one_limit_to_the_byte)
{
    state_join(&a, "job", 8 * GiB);
    state_join(&b, "job", 8 * GiB);
    ck_assert(state_charge(&a, 5 * GiB));
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
    ck_assert(!state_charge(&b, 3 * GiB + 1));
    ck_assert_uint_eq(share_view(&a).charged, 0);
    ck_assert(state_charge(&b, 3 * GiB));
    ck_assert(!state_charge(&a, 5 * GiB + 1));
}

TEST(other_jobs_and_other_cards_have_limits_of_their_own)
{
    state_join(&a, "job", 8 * GiB);
    state_join(&b, "another", 8 * GiB);
    struct share_terms other_card = state_terms("job", 8 * GiB);
    other_card.uuid[RECORD_UUID_BYTES - 1] = 1;
    share_join(&c, &other_card);
    ck_assert(state_charge(&a, 8 * GiB));
    ck_assert(state_charge(&b, 8 * GiB));
    ck_assert(state_charge(&c, 8 * GiB));
}

TEST(long_names_that_differ_at_the_end_are_different_jobs)
{
    char name[250] = {0};
    memset(name, 'x', sizeof name - 1);
    state_join(&a, name, GiB);
    name[sizeof name - 2] = 'y';
    state_join(&b, name, GiB);
    ck_assert(state_charge(&a, GiB));
    ck_assert(state_charge(&b, GiB));
}

TEST(a_lowered_charge_and_a_process_that_left_make_room)
{
    state_join(&a, "job", 8 * GiB);
    state_join(&b, "job", 8 * GiB);
    ck_assert(state_charge(&a, 8 * GiB));
    publish_charge(&a, 6 * GiB);
    ck_assert(state_charge(&b, 2 * GiB));
    share_leave(&a);
    ck_assert(state_charge(&b, 8 * GiB));
}

TEST(a_forced_charge_may_pass_the_limit_and_then_nothing_rises)
{
    state_join(&a, "job", 8 * GiB);
    state_join(&b, "job", 8 * GiB);
    publish_charge(&a, 9 * GiB);
    ck_assert_uint_eq(share_view(&b).charged, 9 * GiB);
    ck_assert(!state_charge(&b, 1));
    ck_assert(state_charge(&a, 9 * GiB));
}

TEST(without_a_limit_every_charge_is_granted)
{
    state_join(&a, "job", 0);
    ck_assert(state_charge(&a, SIZE_MAX));
}

TEST(huge_figures_do_not_wrap_around)
{
    state_join(&a, "job", 8 * GiB);
    state_join(&b, "job", 8 * GiB);
    state_join(&c, "job", 8 * GiB);
    ck_assert(!state_charge(&c, SIZE_MAX));
    publish_charge(&a, SIZE_MAX);
    publish_charge(&b, 1);
    ck_assert_uint_eq(share_view(&c).charged, TALLY_MAX);
    ck_assert(!state_charge(&c, 1));
}

TEST_LOOP(a_process_stopped_half_way_keeps_only_what_it_asked_for, 2)
{
    state_join(&a, "job", 8 * GiB);
    state_join(&b, "job", 8 * GiB);
    struct share *stopped = _i ? &a : &b;
    struct share *running = _i ? &b : &a;
    stop_while_asking(stopped, 5 * GiB);
    ck_assert_uint_eq(share_view(running).charged, 5 * GiB);
    ck_assert(!state_charge(running, 4 * GiB));
    ck_assert_uint_eq(share_view(stopped).charged, 0);
    ck_assert(state_charge(running, 3 * GiB));
}

TEST(three_reserves_of_a_gib_fill_an_eighth_of_24)
{
    static struct share shares[20];
    size_t sum = 0;
    for (size_t i = 0; i < 20; i++) {
        state_join(&shares[i], "job", 0);
        size_t held = settle(&shares[i], GiB);
        ck_assert_uint_eq(held, i < 3 ? GiB : 0);
        sum += held;
    }
    ck_assert_uint_eq(sum, STATE_CARD_TOTAL / 8);
    ck_assert_uint_eq(share_view(&shares[0]).held, 2 * GiB);
}

TEST(late_comers_get_their_part_and_give_it_back)
{
    static struct share shares[6];
    for (size_t i = 0; i < 6; i++) {
        state_join(&shares[i], "job", 0);
        settle(&shares[i], GiB);
    }
    for (size_t i = 0; i < 6; i++)
        ck_assert_uint_eq(settle(&shares[i], GiB), GiB / 2);
    share_leave(&shares[3]);
    share_leave(&shares[4]);
    ck_assert_uint_eq(settle(&shares[5], 0), 0);
    for (size_t i = 0; i < 3; i++)
        ck_assert_uint_eq(settle(&shares[i], GiB), GiB);
}

TEST(a_view_spares_one_look_but_hides_no_late_comer)
{
    state_join(&a, "one", 0);
    state_join(&b, "two", 0);
    settle(&a, 3 * GiB);
    share_view(&a);
    settle(&b, 3 * GiB);
    ck_assert_uint_eq(settle(&a, 3 * GiB), 3 * GiB);
    ck_assert_uint_eq(settle(&a, 3 * GiB), 3 * GiB / 2);
    share_leave(&b);
    share_view(&a);
    ck_assert_uint_eq(settle(&a, 3 * GiB), 3 * GiB);
}

TEST(a_lowered_grant_makes_room_only_once_the_memory_is_released)
{
    state_join(&a, "one", 0);
    state_join(&b, "two", 0);
    settle(&a, 3 * GiB);
    ck_assert_uint_eq(settle(&b, 3 * GiB), 0);
    ck_assert_uint_eq(share_hold(&a, 3 * GiB), 3 * GiB / 2);
    ck_assert_uint_eq(settle(&b, 3 * GiB), 0);
    settle(&a, 3 * GiB);
    ck_assert_uint_eq(settle(&b, 3 * GiB), 3 * GiB / 2);
}

TEST(one_reserve_may_pass_an_eighth_but_licenses_no_other)
{
    state_join(&a, "one", 0);
    state_join(&b, "two", 0);
    ck_assert_uint_eq(settle(&a, 8 * GiB), 8 * GiB);
    ck_assert_uint_eq(settle(&b, GiB), 0);
}

TEST(a_jobs_reserves_total_an_eighth_of_its_limit)
{
    state_join(&a, "job", 8 * GiB);
    state_join(&b, "job", 8 * GiB);
    state_join(&c, "another", 8 * GiB);
    ck_assert_uint_eq(settle(&a, GiB), GiB);
    ck_assert_uint_eq(settle(&b, GiB), 0);
    ck_assert_uint_eq(settle(&c, GiB), GiB);
    ck_assert_uint_eq(settle(&a, GiB), GiB / 2);
    ck_assert_uint_eq(settle(&b, GiB), GiB / 2);
}

TEST(a_reserve_that_was_let_go_is_seen_by_other_jobs_and_stays_claimed)
{
    state_join(&a, "one", 0);
    state_join(&b, "two", 0);
    settle(&a, 3 * GiB);
    share_publish(&a, &(struct share_figures){.let_go = 3 * GiB});
    ck_assert_uint_eq(share_view(&b).let_go, 3 * GiB);
    ck_assert_uint_eq(share_view(&a).let_go, 0);
    ck_assert_uint_eq(settle(&b, GiB), 0);
    ck_assert_uint_eq(settle(&a, 3 * GiB), 9 * GiB / 4);
    ck_assert_uint_eq(share_view(&b).let_go, 0);
}

TEST(a_share_that_never_joined_is_alone)
{
    ck_assert_uint_eq(share_view(&a).held, 0);
    ck_assert_uint_eq(settle(&a, GiB), GiB);
    share_forget(&a);
    share_leave(&a);
}
