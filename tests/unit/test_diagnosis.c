/* From facts to a cause and a remedy. tests/e2e/test_advice.py follows the remedies. */
#include "shim/report/diagnosis.h"

#include <cuda.h>

#include "shim/base/text.h"
#include "tests/unit/figures.h"
#include "tests/unit/unit.h"

static struct facts facts;
static struct failure *const failure = &facts.failure;
static struct snapshot *const card = &facts.failure.card;

/* `settings` is the remedy as it would be typed. */
#define assert_diagnosis(expected_cause, expected_reason, settings) \
    do {                                                            \
        struct diagnosis diagnosis = diagnosis_of(&facts);          \
        ck_assert_int_eq(diagnosis.reason, expected_reason);        \
        ck_assert_int_eq(diagnosis.cause, expected_cause);          \
        ck_assert_str_eq(typed(&diagnosis.remedy), settings);       \
    } while (0)

static const char *typed(const struct remedy *remedy)
{
    static char buffer[256];
    struct text text = text_over(buffer, sizeof buffer);
    for (const struct assignment *s = remedy->settings; s < remedy->settings + remedy->count; s++)
        text_format(&text, "%s%s=%s", s > remedy->settings ? " " : "", s->variable, s->value);
    return buffer;
}

static void hand_to_neighbours(uint64_t bytes)
{
    card->live -= bytes;
    card->taken = bytes + 300 * MiB;
    facts.neighbours = (struct neighbours){.measured = true, .bytes = bytes, .count = 1};
}

static void fail_with_room_to_spare(void)
{
    *failure = figures_failure();
    card->free += card->live;
    card->live = 0;
    failure->allocation_failed = false;
    failure->allocation_bytes = 0;
}

/* ---- Other processes ---- */

TEST(neighbours_that_hold_more_than_the_job_are_the_cause_of_a_failure_or_a_refusal)
{
    *failure = figures_failure();
    hand_to_neighbours(card->live);
    assert_diagnosis(CAUSE_OTHER_PROCESSES, REASON_NEIGHBOURS, "");
    *failure = figures_refusal(6 * GiB);
    hand_to_neighbours(9 * GiB);
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_NEIGHBOURS, "");
}

TEST(only_neighbours_that_came_after_the_job_can_be_kept_out_by_a_reserve)
{
    *failure = figures_failure();
    hand_to_neighbours(14 * GiB);
    card->shown_total = card->total;
    card->has_queried = false;
    assert_diagnosis(CAUSE_OTHER_PROCESSES, REASON_NEIGHBOURS, "");
    card->taken = 300 * MiB;
    assert_diagnosis(CAUSE_OTHER_PROCESSES, REASON_NEIGHBOURS, "CUHEADROOM_RESERVE=1G");
}

TEST(a_job_that_sized_itself_to_what_the_neighbours_left_can_take_less)
{
    *failure = figures_failure();
    hand_to_neighbours(12 * GiB);
    assert_diagnosis(CAUSE_OTHER_PROCESSES, REASON_NEIGHBOURS, "CUHEADROOM_RESERVE=1G");
    card->size = card->wanted = 2 * GiB; /* more than half of what they left */
    assert_diagnosis(CAUSE_OTHER_PROCESSES, REASON_NEIGHBOURS, "");
}

TEST(another_card_is_advised_only_if_the_whole_job_would_fit_there)
{
    *failure = figures_refusal(6 * GiB);
    hand_to_neighbours(9 * GiB);
    facts.neighbours.roomiest = (struct other_card){7 * GiB, 1, {"GPU-1"}};
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_NEIGHBOURS, "");
    facts.neighbours.roomiest.free = 9 * GiB;
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_NEIGHBOURS, "CUDA_VISIBLE_DEVICES=GPU-1");
}

TEST(a_lesser_neighbour_is_blamed_only_if_the_job_would_fit_without_it)
{
    *failure = figures_refusal(6 * GiB);
    hand_to_neighbours(GiB);
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_TOO_BIG_TO_SHARE, "");
    hand_to_neighbours(256 * MiB);
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_TOO_BIG, "");
}

TEST(a_request_too_large_for_an_empty_card_is_not_blamed_on_others)
{
    *failure = figures_refusal(20 * GiB);
    hand_to_neighbours(9 * GiB);
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_TOO_BIG, "");
}

TEST(what_nvml_counts_as_ours_is_not_blamed_on_others)
{
    *failure = figures_failure();
    card->live = GiB; /* and the rest is managed memory */
    facts.neighbours.measured = true;
    ck_assert_int_eq(diagnosis_of(&facts).cause, CAUSE_OWN_MEMORY);
    ck_assert_uint_eq(diagnosis_of(&facts).others, 0);
}

TEST(a_library_that_was_loaded_late_blames_nobody_for_what_it_did_not_see)
{
    *failure = figures_failure();
    card->live = 0;
    facts.evidence = (struct evidence){.late_shim = "/opt/libcuheadroom.so"};
    assert_diagnosis(CAUSE_UNKNOWN, REASON_LOADED_LATE, "");
}

/* ---- The job's own memory ---- */

TEST(a_larger_reserve_is_advised_only_to_a_job_that_would_then_take_less)
{
    *failure = figures_failure();
    assert_diagnosis(CAUSE_OWN_MEMORY, REASON_FILLED_CARD, "CUHEADROOM_RESERVE=1G");
    card->has_queried = false;
    assert_diagnosis(CAUSE_OWN_MEMORY, REASON_TOO_BIG, "");
}

TEST(a_job_that_needed_the_whole_reserve_is_not_sent_back_to_a_larger_one)
{
    *failure = figures_failure();
    card->lend = LEND_ALL;
    card->lent = card->size;
    card->lent_unasked = true;
    assert_diagnosis(CAUSE_OWN_MEMORY, REASON_TOO_BIG, "");
}

TEST(the_reserve_to_try_covers_the_need_and_is_one_that_the_setting_accepts)
{
    *failure = figures_failure();
    for (uint64_t need = MiB; need < 32 * GiB; need += need / 2) {
        failure->allocation_bytes = need;
        uint64_t reserve = diagnosis_of(&facts).remedy.reserve;
        if (need + 100 * MiB <= 8 * GiB)
            ck_assert(reserve >= need + 100 * MiB && reserve <= 8 * GiB);
        else
            assert_diagnosis(CAUSE_OWN_MEMORY, REASON_TOO_BIG, "");
    }
}

TEST(growth_is_the_cause_only_while_it_lasts)
{
    *failure = figures_refusal(6 * GiB);
    card->ms = 60000;
    card->trend = (struct trend){{0, GiB}, {card->ms, card->live}, .rises = 30};
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_GROWTH, "");
    card->ms *= 2;
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_TOO_BIG, "");
}

TEST(a_framework_that_took_the_card_up_front_is_blamed_unless_it_outgrew_that_itself)
{
    static const struct preallocator jax = {.variable = "PREALLOCATE", .value = "false"};
    *failure = figures_refusal(6 * GiB);
    card->preallocation.bytes = card->live;
    facts.evidence.preallocator = &jax;
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_PREALLOCATION, "PREALLOCATE=false");
    facts.evidence.failed_in_preallocator = true;
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_TOO_BIG, "");
}

/* ---- What the card could have given ---- */

TEST(the_reserve_is_blamed_for_exactly_what_the_card_had)
{
    *failure = figures_refusal(5 * GiB + 512 * MiB);
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_RESERVE, "CUHEADROOM_LEND=all");
    *failure = figures_refusal(5 * GiB + 513 * MiB);
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_TOO_BIG, "");
}

TEST(a_limit_is_blamed_before_the_neighbours_and_lifted_with_the_reserve)
{
    *failure = figures_refusal(5 * GiB);
    hand_to_neighbours(9 * GiB);
    card->limit = 4 * GiB;
    card->refusals.latest.offer = 2 * GiB;
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_LIMIT,
                     "CUHEADROOM_LIMIT=100% CUHEADROOM_LEND=all");
}

TEST(an_arena_is_blamed_for_what_lies_unused_in_it)
{
    *failure = figures_refusal(6 * GiB);
    card->live -= 4 * GiB;
    card->arena = card->idle = 4 * GiB;
    card->refusals.latest.withheld = true;
    assert_diagnosis(CAUSE_UNMET_REQUEST, REASON_ARENA, "CUHEADROOM_ARENA=0 CUHEADROOM_LEND=all");
}

/* ---- Not memory ---- */

TEST(surer_evidence_comes_before_a_guess)
{
    fail_with_room_to_spare();
    assert_diagnosis(CAUSE_NOT_MEMORY, REASON_UNEXPLAINED, "");
    facts.evidence = (struct evidence){.cache = "/home/.nv"};
    assert_diagnosis(CAUSE_NOT_MEMORY, REASON_KERNEL_CACHE, "");
    failure->capturing = true;
    assert_diagnosis(CAUSE_NOT_MEMORY, REASON_CAPTURE, "");
    facts.evidence = (struct evidence){.foreign_part = "/usr/libcudnn_ops.so.9"};
    assert_diagnosis(CAUSE_NOT_MEMORY, REASON_MISMATCH, "");
    facts.evidence.cudnn_cuda_version = 13000;
    assert_diagnosis(CAUSE_NOT_MEMORY, REASON_OLD_DRIVER, "");
    failure->compute_mode = CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
    assert_diagnosis(CAUSE_NOT_MEMORY, REASON_EXCLUSIVE, "");
    failure->compute_mode = CU_COMPUTEMODE_PROHIBITED;
    assert_diagnosis(CAUSE_NOT_MEMORY, REASON_PROHIBITED, "");
    failure->sticky_status = CUDA_ERROR_ILLEGAL_ADDRESS;
    assert_diagnosis(CAUSE_NOT_MEMORY, REASON_FAULT, "");
    failure->forked = true;
    assert_diagnosis(CAUSE_NOT_MEMORY, REASON_FORK, "");
}

TEST(a_capture_on_a_full_card_is_memory_only_if_an_allocation_ran_out)
{
    *failure = figures_failure();
    failure->capturing = true;
    ck_assert(diagnosis_of(&facts).memory);
    failure->allocation_failed = false;
    assert_diagnosis(CAUSE_NOT_MEMORY, REASON_CAPTURE, "");
}
