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
        "cudnnCreate failed with CUDNN_STATUS_INTERNAL_ERROR: the job's own memory left too little "
        "room on GPU 0 (Card).\n"
        "  It needed 80 MiB at once, and only 48 MiB of 16 GiB was free.\n"
        "  The job took 15.56 GiB, the libraries 100 MiB (cuBLAS 100 MiB), and the context and the "
        "rest 300 MiB.\n"
        "  The reserve was 128 MiB.\n"
        "  Try CUHEADROOM_RESERVE=1G.");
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

TEST(the_reserve_to_try_covers_the_need_and_is_one_that_the_setting_accepts)
{
    for (uint64_t need = MiB; need < 32 * GiB; need += need / 2) {
        struct facts facts = on_a_full_card();
        facts.failure.allocation_bytes = need;
        tell(&facts, CAUSE_OWN_MEMORY);
        ck_assert(told.has_reserve == (need + 100 * MiB <= 8 * GiB));
        if (told.has_reserve)
            ck_assert(told.reserve >= need + 100 * MiB && told.reserve <= 8 * GiB);
        else
            assert_says(told.message, "No CUHEADROOM_RESERVE can cover this");
    }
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
        .largest = {{7, 9 * GiB, "python"}, {8, GiB, "a\nb\x1b[2J"}, {9, 0, ""}, {10, MiB, "X"}},
    };
    tell(&facts, CAUSE_OTHER_PROCESSES);
    assert_says(told.message, "GPU 0 (Card) is full of other processes.");
    assert_says(told.message, "The others hold 14 GiB:\n    pid 7 python: 9 GiB\n"
                              "    pid 8 a\\x0ab\\x1b[2J: 1 GiB\n    pid 9\n");
    assert_says(told.message, "and 2 more");
}

TEST(without_nvml_other_processes_are_known_by_what_is_left)
{
    struct facts facts = among_neighbours();
    assert_says(tell(&facts, CAUSE_OTHER_PROCESSES), "The others hold 14.86 GiB, less this one's");
}

TEST(what_nvml_counts_as_ours_is_not_blamed_on_others)
{
    struct facts facts = among_neighbours(); /* but really managed memory */
    facts.neighbours.measured = true;
    assert_omits(tell(&facts, CAUSE_OWN_MEMORY), "other processes");
}

TEST(a_request_too_large_for_an_empty_card_is_not_blamed_on_others)
{
    struct facts facts = among_neighbours();
    facts.failure.allocation_bytes = 20 * GiB;
    tell(&facts, CAUSE_OWN_MEMORY);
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
        "cudnnCreate failed with CUDNN_STATUS_INTERNAL_ERROR: this is not memory.\n"
        "  No allocation failed, and GPU 0 (Card) had 15.61 GiB of 16 GiB free.\n"
        "  cuDNN 9.10.2 for CUDA 12.8 is /opt/libcudnn.so.9. The driver supports CUDA 12.4.\n"
        "  Nothing points to a cause. Check the libraries with `cuheadroom doctor`, and read "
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
                           "host's RAM",     "/home/.nv is on a full disk",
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

static const char *tell_refusal(uint64_t bytes, uint64_t limit, uint64_t now_ms)
{
    struct snapshot card = figures_full_card();
    card.limit = limit;
    card.limit_others = limit / 2;
    card.refusal = (struct refusal){bytes, 1000, .offer = 100 * MiB, .kept = GiB, .live = 2 * GiB};
    message_of_refusal(&told, &card, 1, now_ms);
    return told.message;
}

TEST(a_refusal_tells_what_the_reserve_kept_and_the_largest_that_would_have_done)
{
    ck_assert_str_eq(
        tell_refusal(400 * MiB, 0, 2000),
        "the job exited with status 1 after it was refused 400 MiB on GPU 0 (Card).\n"
        "  It had 2 GiB and could have had 100 MiB more. The reserve kept 1 GiB from it.\n"
        "  If that is why it stopped, try CUHEADROOM_RESERVE=704M, which leaves cuDNN "
        "and cuBLAS less room.\n"
        "  If a library failed instead, it needs a larger reserve.");
    assert_says(tell_refusal(1124 * MiB, 0, 2000), "try CUHEADROOM_RESERVE=0,");
    assert_says(tell_refusal(1125 * MiB, 0, 2000), "would not fit even with");
}

TEST(a_refusal_names_the_limit_and_its_age)
{
    tell_refusal(4 * GiB, 8 * GiB, 601000);
    assert_says(told.message, "status 1, 600 s after");
    assert_says(told.message, "a limit of 8 GiB on this card (CUHEADROOM_LIMIT), of which the rest "
                              "of the job uses 4 GiB");
    assert_says(told.message, "a larger limit");
}
