#include "shim/rules/claims.h"
#include "tests/unit/unit.h"

#define NOTICES(...)                                   \
    (&(struct notices){(struct notice[]){__VA_ARGS__}, \
                       sizeof((struct notice[]){__VA_ARGS__}) / sizeof(struct notice)})

enum { ALICE = 1000, BOB = 1001, NOW = 50000 };

static struct notice claim(uint64_t uid, uint64_t id, enum claim_state state, uint64_t need)
{
    return (struct notice){.uid = uid, .claim = id, .claim_state = state, .need = need};
}

static struct notice member(uint64_t uid, uint64_t id, uint64_t taken)
{
    return (struct notice){.uid = uid, .claim = id, .taken = taken};
}

static struct notice queued(uint64_t ticket, uint64_t pid, uint64_t id)
{
    return (struct notice){.uid = ALICE,
                           .pid = pid,
                           .claim = id,
                           .claim_state = CLAIM_QUEUED,
                           .ticket = ticket,
                           .renewed_ms = NOW};
}

TEST(a_claim_shrinks_by_what_the_processes_of_its_job_have_taken)
{
    struct notice own = claim(ALICE, 1, CLAIM_GRANTED, 100);
    ck_assert_uint_eq(
        claim_outstanding(NOTICES(member(ALICE, 1, 30), member(ALICE, 2, 7), member(ALICE, 1, 20)),
                          &own),
        50);
    ck_assert_uint_eq(claim_outstanding(NOTICES(member(ALICE, 1, 130)), &own), 0);
}

TEST(a_stranger_cannot_shrink_a_claim)
{
    struct notice own = claim(ALICE, 1, CLAIM_GRANTED, 100);
    ck_assert_uint_eq(claim_outstanding(NOTICES(member(BOB, 1, 100)), &own), 100);
}

TEST(the_room_is_what_the_others_have_not_claimed)
{
    struct notice own = claim(ALICE, 1, CLAIM_STARTING, 500);
    struct notices *all =
        NOTICES(claim(ALICE, 2, CLAIM_STARTING, 1), own, claim(BOB, 3, CLAIM_QUEUED, 10),
                claim(BOB, 1, CLAIM_GRANTED, 100));
    ck_assert_uint_eq(claims_room(all, &own, 1000), 899);
    ck_assert_uint_eq(claims_room(all, &own, 50), 0);
}

TEST(any_other_jobs_claim_counts_even_once_it_is_met)
{
    struct notice own = claim(ALICE, 1, CLAIM_STARTING, 500);
    ck_assert(!claims_any(NOTICES(own, claim(BOB, 2, CLAIM_QUEUED, 10)), &own));
    ck_assert(claims_any(NOTICES(claim(BOB, 2, CLAIM_GRANTED, 0)), &own));
}

static bool is_ahead(struct notice other)
{
    struct notice own = queued(5, 5, 5);
    return claims_ahead(NOTICES(other), &own, NOW);
}

TEST(a_users_jobs_are_ordered_by_time_then_by_process)
{
    ck_assert(is_ahead(queued(4, 6, 6)) && is_ahead(queued(5, 4, 6)) && is_ahead(queued(5, 5, 4)));
    ck_assert(!is_ahead(queued(6, 4, 4)) && !is_ahead(queued(5, 6, 4)) &&
              !is_ahead(queued(5, 5, 6)));
    struct notice own = queued(5, 5, 5);
    ck_assert_uint_eq(claims_ahead(NOTICES(queued(1, 1, 1), own, queued(2, 2, 2)), &own, NOW), 2);
}

TEST(a_job_keeps_its_place_until_it_has_started)
{
    struct notice earlier = queued(1, 1, 1);
    earlier.claim_state = CLAIM_STARTING;
    ck_assert(is_ahead(earlier));
    earlier.claim_state = CLAIM_GRANTED;
    ck_assert(!is_ahead(earlier));
}

TEST(a_strangers_job_holds_up_no_queue)
{
    struct notice earlier = queued(1, 1, 1);
    earlier.uid = BOB;
    ck_assert(!is_ahead(earlier));
}

TEST(nor_does_one_that_has_been_stopped_for_ten_seconds)
{
    struct notice earlier = queued(1, 1, 1);
    earlier.renewed_ms = NOW + 1;
    ck_assert(is_ahead(earlier));
    earlier.renewed_ms = NOW - 9999;
    ck_assert(is_ahead(earlier));
    earlier.renewed_ms--;
    ck_assert(!is_ahead(earlier));
}
