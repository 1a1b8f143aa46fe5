#include "shim/rules/probe.h"
#include "tests/unit/unit.h"

static const struct treatment unknown;
static const struct treatment framework = {.asks_again = true};
static const struct treatment pytorch_async = {.tries_algorithms = true};

/* Refuses a request, and says whether it was taken for a probe. */
static bool refuse(struct probes *probes, size_t asked)
{
    bool probe = probe_is_likely(probes, &framework, asked);
    probe_note_refusal(probes, asked);
    return probe;
}

TEST(a_caller_of_which_nothing_is_known_means_each_request)
{
    ck_assert(!probe_is_likely(&(struct probes){.workspace = GiB}, &unknown, MiB));
}

TEST(the_second_of_two_tries_is_the_last_and_the_next_request_starts_anew)
{
    struct probes probes = {0};
    for (int request = 0; request < 2; request++) {
        ck_assert(refuse(&probes, GiB));
        ck_assert(!refuse(&probes, GiB));
    }
}

TEST(a_request_after_a_success_starts_anew)
{
    struct probes probes = {0};
    refuse(&probes, MiB);
    refuse(&probes, GiB);
    probe_note_success(&probes);
    ck_assert(probe_is_likely(&probes, &framework, MiB));
    ck_assert(probe_is_likely(&probes, &framework, GiB));
}

TEST(a_caller_that_backs_off_means_only_the_end_of_its_second_round)
{
    struct probes probes = {0};
    for (int request = 0; request < 2; request++) {
        ck_assert(refuse(&probes, 1000) && refuse(&probes, 900) && refuse(&probes, 810));
        ck_assert(refuse(&probes, 1000) && refuse(&probes, 900));
        ck_assert(!refuse(&probes, 810));
    }
}

TEST(what_may_be_the_workspace_that_cudnn_has_just_named_is_a_probe)
{
    struct probes probes = {0};
    ck_assert(!probe_is_likely(&probes, &pytorch_async, MiB));
    probes.workspace = 1;
    ck_assert(probe_is_likely(&probes, &pytorch_async, 20 * MiB));
    ck_assert(!probe_is_likely(&probes, &pytorch_async, 20 * MiB + 1));
    probes.workspace = 100 * MiB;
    ck_assert(!probe_is_likely(&probes, &pytorch_async, 102 * MiB));
    probes.workspace++;
    ck_assert(probe_is_likely(&probes, &pytorch_async, 102 * MiB));
}
