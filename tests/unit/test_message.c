/* The wording of explanations. Which cause is found is in test_diagnosis.c. */
#include "shim/report/message.h"

#include <cuda.h>
#include <stdio.h>

#include "tests/unit/figures.h"
#include "tests/unit/unit.h"

static struct explanation told;

static const char *tell(const struct facts *facts, enum cause cause)
{
    message_of_failure(&told, facts);
    ck_assert_msg(told.cause == cause, "not cause %d:\n%s", cause, told.message);
    return told.message;
}

static struct facts on_a_full_card(void)
{
    return (struct facts){.failure = figures_failure()};
}

static struct facts among_neighbours(void)
{
    struct facts facts = on_a_full_card();
    facts.failure.card.live = GiB;
    return facts;
}

static struct facts on_an_empty_card(void)
{
    struct facts facts = on_a_full_card();
    facts.failure.card.free += facts.failure.card.live;
    facts.failure.card.live = 0;
    facts.failure.allocation_failed = false;
    facts.failure.allocation_bytes = 0;
    facts.evidence = (struct evidence){
        .path = "/opt/libcudnn.so.9", .cudnn_version = 91002, .cudnn_cuda_version = 12080};
    return facts;
}

TEST(own_memory_gives_the_figures_and_a_reserve_to_try)
{
    struct facts facts = on_a_full_card();
    ck_assert_str_eq(
        tell(&facts, CAUSE_OWN_MEMORY),
        "cudnnCreate failed with CUDNN_STATUS_INTERNAL_ERROR: the job's own memory, 15.56 GiB, "
        "left too little room on GPU 0 (Card).\n"
        "  It needed 80 MiB at once, and only 48 MiB of 16 GiB was free.\n"
        "  The job took 15.56 GiB, the libraries 100 MiB (cuBLAS 100 MiB), and the context and the "
        "rest 300 MiB.\n"
        "  The reserve was 128 MiB.\n"
        "  Set CUHEADROOM_RESERVE=1G, so that the job leaves more free.");
}

TEST(own_memory_tells_of_a_loan_a_limit_and_lesser_neighbours)
{
    struct facts facts = on_a_full_card();
    facts.failure.card.lent = 64 * MiB;
    facts.failure.card.limit = 12 * GiB;
    facts.failure.card.live -= 4 * GiB;
    facts.neighbours = (struct neighbours){.measured = true, .bytes = 4 * GiB};
    tell(&facts, CAUSE_OWN_MEMORY);
    assert_says(told.message, "of which 64 MiB was lent");
    assert_says(told.message, "a limit of 12 GiB");
    assert_says(told.message, "other processes 4 GiB, and the context and the rest 300 MiB");
}

TEST(a_vague_status_on_a_full_card_is_only_probably_memory)
{
    struct facts facts = on_a_full_card();
    facts.failure.allocation_failed = false;
    facts.failure.allocation_bytes = 0;
    assert_says(tell(&facts, CAUSE_OWN_MEMORY), "probably");
    assert_omits(told.message, "not memory");
    facts.failure.status = 4004;
    assert_omits(tell(&facts, CAUSE_OWN_MEMORY), "probably");
    facts.failure.status = 1002;
    tell(&facts, CAUSE_NOT_MEMORY);
}

TEST(with_a_whole_reserve_free_it_is_probably_not_memory_and_a_larger_one_would_tell)
{
    struct facts facts = on_a_full_card();
    facts.failure.allocation_failed = false;
    facts.failure.card.size = facts.failure.card.free = GiB;
    assert_says(tell(&facts, CAUSE_NOT_MEMORY), "this is probably not memory");
    assert_says(told.message, "CUHEADROOM_RESERVE=2G");
    facts.failure.forked = true;
    assert_omits(tell(&facts, CAUSE_NOT_MEMORY), "CUHEADROOM_RESERVE");
}

TEST(other_processes_are_named_as_text)
{
    struct facts facts = among_neighbours();
    facts.neighbours = (struct neighbours){
        .measured = true,
        .bytes = 14 * GiB,
        .count = 6,
        .largest = {{7, 9 * GiB, "python", "ann"},
                    {8, GiB, "a\nb\x1b[2J", ""},
                    {9, 0, "", ""},
                    {10, MiB, "X", ""}},
    };
    tell(&facts, CAUSE_OTHER_PROCESSES);
    assert_says(told.message, "GPU 0 (Card) is full of other processes, which hold 14 GiB of its");
    assert_says(told.message, "processes are:\n    pid 7 python, user ann: 9 GiB\n"
                              "    pid 8 a\\x0ab\\x1b[2J: 1 GiB\n    pid 9\n");
    assert_says(told.message, "and 2 more");
}

TEST(without_nvml_other_processes_are_known_by_what_is_left)
{
    struct facts facts = among_neighbours();
    assert_says(tell(&facts, CAUSE_OTHER_PROCESSES), "which hold at least 14.23 GiB");
}

TEST(with_no_context_only_nvml_or_a_failed_allocation_tells_the_cause)
{
    struct facts facts = on_a_full_card();
    facts.failure.card = (struct snapshot){.ordinal = -1};
    assert_says(tell(&facts, CAUSE_OTHER_PROCESSES), "could not even make a context");
    facts.failure.allocation_failed = false;
    assert_omits(tell(&facts, CAUSE_UNKNOWN), "not memory");
    facts.neighbours = (struct neighbours){16 * GiB, 16 * MiB, true, .bytes = 15 * GiB};
    assert_says(tell(&facts, CAUSE_OTHER_PROCESSES), "hold 15 GiB");
    facts.neighbours.free = 15 * GiB;
    tell(&facts, CAUSE_NOT_MEMORY);
}

TEST(not_memory_gives_the_versions_and_guesses_nothing)
{
    struct facts facts = on_an_empty_card();
    ck_assert_str_eq(
        tell(&facts, CAUSE_NOT_MEMORY),
        "cudnnCreate failed with CUDNN_STATUS_INTERNAL_ERROR: this is not memory. Nothing points "
        "to a cause.\n"
        "  No allocation failed, and GPU 0 (Card) had 15.61 GiB of 16 GiB free.\n"
        "  cuDNN 9.10.2 for CUDA 12.8 is /opt/libcudnn.so.9. The driver supports CUDA 12.4.\n"
        "  Check the libraries with `cuheadroom doctor`, and read "
        "cuDNN's own log with CUDNN_LOGDEST_DBG=stderr and CUDNN_LOGLEVEL_DBG=2.");
}

TEST(cudnn_8_has_its_own_numbers)
{
    struct facts facts = on_an_empty_card();
    facts.failure.status = 4;
    facts.evidence.cudnn_version = 8907;
    assert_says(tell(&facts, CAUSE_NOT_MEMORY), "with CUDNN_STATUS_INTERNAL_ERROR:");
    assert_says(told.message, "cuDNN 8.9.7 ");
    assert_says(told.message, "CUDNN_LOGERR_DBG=1");
}

TEST_LOOP(each_cause_with_evidence_is_named, 8)
{
    struct facts facts = on_an_empty_card();
    const char *words[] = {"forked",         "CUDA_ERROR_ILLEGAL_ADDRESS, a sticky error",
                           "too old",        "/usr/libcudnn_ops.so.9 is from another installation",
                           "host's RAM",     "cache is on a full disk",
                           "No CUDA driver", "does not match"};
    facts.failure.forked = _i == 0;
    facts.failure.sticky_status = _i == 1 ? CUDA_ERROR_ILLEGAL_ADDRESS : 0;
    facts.evidence.cudnn_cuda_version = _i == 2 ? 13000 : 12080;
    snprintf(facts.evidence.foreign_part, 64, "%s", _i == 3 ? "/usr/libcudnn_ops.so.9" : "");
    facts.failure.status = _i == 4 ? 4003 : _i == 7 ? 3007 : INTERNAL_ERROR;
    snprintf(facts.evidence.cache, 64, "/home/.nv");
    facts.evidence.cache_fault = _i == 5 ? "is on a full disk" : NULL;
    facts.failure.driver_version = _i == 6 ? 0 : 12040;

    assert_says(tell(&facts, CAUSE_NOT_MEMORY), words[_i]);
    assert_omits(told.message, "Nothing points");
    for (int other = 0; other < 8; other++)
        if (other != _i)
            assert_omits(told.message, words[other]);
}

TEST(a_dead_context_on_a_full_card_is_not_memory)
{
    struct facts facts = on_a_full_card();
    facts.failure.allocation_failed = false;
    facts.failure.sticky_status = CUDA_ERROR_ASSERT;
    assert_says(tell(&facts, CAUSE_NOT_MEMORY), "CUDA_ERROR_ASSERT");
}

TEST(rejected_descriptors_are_not_memory_even_on_a_full_card)
{
    struct facts facts = on_an_empty_card();
    facts.failure.card = figures_full_card();
    facts.failure.status = BAD_PARAM;
    facts.described = true;
    facts.descriptors = figures_convolution();
    assert_says(tell(&facts, CAUSE_NOT_MEMORY), "CUDNN_STATUS_BAD_PARAM: this is not memory");
    assert_says(told.message, "No rule is broken");
    assert_says(told.message, "cuDNN 9.10.2 for CUDA 12.8 is /opt/libcudnn.so.9");

    facts.descriptors.output.dims[2] = 879;
    assert_says(tell(&facts, CAUSE_NOT_MEMORY), "They break the rule on output shape");
    facts.descriptors.state = DESCRIPTOR_UNREADABLE;
    assert_says(tell(&facts, CAUSE_NOT_MEMORY), "could not be checked");
}

TEST(statuses_are_named_as_their_library_names_them)
{
    ck_assert_str_eq(status_of_library(LIBRARY_CUBLAS, 3).name, "CUBLAS_STATUS_ALLOC_FAILED");
    ck_assert_str_eq(status_of_library(LIBRARY_CUDNN, 3).name, "CUDNN_STATUS_BAD_PARAM");
    ck_assert_str_eq(status_of_library(LIBRARY_CUDNN, 2099).name, "CUDNN_STATUS_BAD_PARAM (2099)");
    ck_assert_str_eq(status_of_library(LIBRARY_CUDNN, 99).name, "status 99");
    ck_assert_str_eq(status_of_library(LIBRARY_NCCL, -1).name, "status -1");
    ck_assert_str_eq(status_of_driver(2).name, "CUDA_ERROR_OUT_OF_MEMORY");
    ck_assert_int_eq(status_of_driver(12345).kind, STATUS_OTHER);
}

TEST(a_refusal_tells_what_the_reserve_kept)
{
    struct facts facts = {.failure = figures_refusal(5 * GiB)};
    ck_assert_str_eq(
        tell(&facts, CAUSE_UNMET_REQUEST),
        "the job was refused 5 GiB: GPU 0 (Card) had the memory, but cuheadroom keeps a reserve of "
        "1 GiB there for cuDNN and its kin.\n"
        "  5.5 GiB of 16 GiB was free, and the reserve kept 1 GiB of that from the job.\n"
        "  The job took 10 GiB, the libraries 100 MiB (cuBLAS 100 MiB), and the context and the "
        "rest 412 MiB.\n"
        "  If the job needs that memory, set CUHEADROOM_LEND=all, which refuses nothing that the "
        "card has.");
}

TEST(a_job_that_is_too_big_is_told_by_how_much_and_that_no_setting_helps)
{
    struct facts facts = {.failure = figures_refusal(6 * GiB)};
    assert_says(tell(&facts, CAUSE_UNMET_REQUEST),
                "too big for GPU 0 (Card), by at least 512 MiB.");
    assert_says(told.message, "\n  No setting helps.");
}

TEST(each_framework_that_was_asked_has_its_memory_split)
{
    struct facts facts = on_a_full_card();
    struct snapshot *card = &facts.failure.card;
    struct cache_reading reading = {.ms = 1, .in_use = GiB, .cached = 2 * GiB};
    cache_use_note(&card->caches, CALLER_CUPY, reading, card->live - 2 * MiB);
    assert_says(tell(&facts, CAUSE_OWN_MEMORY), "CuPy had 1 GiB in use and 2 GiB merely cached.");
}

TEST_LOOP(a_split_from_when_the_job_was_smaller_or_larger_is_left_out, 2)
{
    struct facts facts = on_a_full_card();
    struct snapshot *card = &facts.failure.card;
    struct cache_reading reading = {.ms = 1, .in_use = GiB};
    cache_use_note(&card->caches, CALLER_CUPY, reading, _i ? card->live + GiB : card->live - GiB);
    assert_omits(tell(&facts, CAUSE_OWN_MEMORY), "CuPy");
    assert_omits(told.message, "PyTorch");
}

TEST(growth_is_told_as_a_rate_in_a_unit_that_suits_it)
{
    enum { MINUTE = 60000, HOUR = 60 * MINUTE };
    struct facts facts = {.failure = figures_refusal(6 * GiB)};
    struct snapshot *card = &facts.failure.card;
    card->ms = 4 * MINUTE;
    card->trend = (struct trend){{0, 2 * GiB}, {card->ms, 10 * GiB}, .rises = 40};
    assert_says(tell(&facts, CAUSE_UNMET_REQUEST),
                "by 2 GiB a minute. It had 2 GiB 4 minutes ago, and has 10 GiB now.");
    card->ms = card->trend.last.ms = 32 * HOUR;
    assert_says(tell(&facts, CAUSE_UNMET_REQUEST), "by 256 MiB an hour. It had 2 GiB 32 hours ago");
}
