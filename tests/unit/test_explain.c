/* When explanations are printed. Their wording is in test_message.c. */
#include "shim/report/explain.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/base/clock.h"
#include "shim/report/message.h"
#include "tests/unit/figures.h"
#include "tests/unit/unit.h"

static atomic_int printed, surveys;

void __wrap_log_write(const char *format, ...)
{
    (void)format;
    printed++;
    errno = EIO;
}

struct neighbours __wrap_nvml_neighbours(const struct snapshot *card)
{
    (void)card;
    surveys++;
    return (struct neighbours){0};
}

static void keep_last(const struct explanation *explanation, void *last)
{
    *(struct explanation *)last = *explanation;
}

static struct explanation last_recorded(void)
{
    struct explanation last = {0};
    explain_each(keep_last, &last);
    return last;
}

static struct failure cudnn_failure(const char *call, int status)
{
    struct failure failure = figures_failure();
    failure.call = call;
    failure.status = status;
    failure.allocation_failed = status == INTERNAL_ERROR;
    return failure;
}

static void fail_convolution(int status)
{
    struct failure failure = cudnn_failure("cudnnBackendExecute", status);
    explain_convolution_failed(&failure);
}

static void fail_query(int status, int output_length)
{
    struct failure failure = cudnn_failure("cudnnGetConvolutionForwardWorkspaceSize", status);
    struct convolution descriptors = figures_convolution();
    descriptors.output.dims[2] = output_length;
    explain_query_failed(&failure, explain_is_bad_param(status) ? &descriptors : NULL);
}

static void *fail_constructors(void *unused)
{
    struct failure failure = figures_failure();
    for (int i = 0; i < 100; i++)
        explain_failure(&failure);
    return unused;
}

static void exit_with(int status)
{
    explain_exit(&(struct progress){.ms = clock_ms(), .exiting = true, .exit_status = status});
}

/* The job has done nothing on the card since `refusal`. */
static struct progress stuck_since(const struct failure *refusal, uint64_t later_ms)
{
    return (struct progress){refusal->card.ms + later_ms, &refusal->card, .card_count = 1};
}

TEST(repeats_on_many_threads_are_printed_once_and_all_counted)
{
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, fail_constructors, NULL), 0);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(printed, 1);
    ck_assert_uint_eq(last_recorded().count, 800);
    ck_assert_int_le(surveys, 8);
}

TEST(another_call_card_or_cause_is_not_a_repeat_and_the_messages_are_bounded)
{
    struct failure failure = figures_failure();
    explain_failure(&failure);
    failure.call = "cudnnOther";
    explain_failure(&failure);
    failure.allocation_failed = false;
    failure.capturing = true;
    explain_failure(&failure);
    ck_assert_int_eq(printed, 3);
    for (failure.card.ordinal = 1; failure.card.ordinal < 100; failure.card.ordinal++)
        explain_failure(&failure);
    ck_assert_int_eq(printed, 16);
}

TEST(errno_is_kept)
{
    struct failure failure = figures_failure();
    errno = EDOM;
    explain_failure(&failure);
    int after = errno;
    ck_assert_int_eq(after, EDOM);
}

TEST(a_convolution_that_then_succeeds_is_never_mentioned_and_loads_no_nvml)
{
    fail_convolution(INTERNAL_ERROR);
    fail_query(BAD_PARAM, 880);
    ck_assert(last_recorded().provisional);
    explain_convolution_succeeded();
    exit_with(1);
    ck_assert_int_eq(printed + surveys, 0);
    ck_assert_ptr_null(last_recorded().call);
}

TEST(a_convolution_that_never_succeeds_is_explained_at_exit_by_its_most_telling_failure)
{
    fail_convolution(NOT_SUPPORTED);
    fail_convolution(INTERNAL_ERROR);
    fail_convolution(NOT_SUPPORTED);
    fail_query(BAD_PARAM, 880);
    explain_query_succeeded();
    ck_assert_int_eq(printed, 0);
    exit_with(0);
    exit_with(0);
    ck_assert_int_eq(printed, 1);
    struct explanation last = last_recorded();
    ck_assert(last.status == INTERNAL_ERROR && last.count == 3 && !last.provisional);
}

TEST_LOOP(an_unsupported_convolution_matters_only_to_a_job_that_fails, 2)
{
    fail_convolution(NOT_SUPPORTED);
    exit_with(_i);
    ck_assert_int_eq(printed, _i);
}

TEST(a_failed_query_is_forgotten_when_another_succeeds)
{
    fail_query(BAD_PARAM, 880);
    explain_query_succeeded();
    fail_query(NOT_SUPPORTED, 880);
    exit_with(1);
    ck_assert_int_eq(printed, 0);
}

TEST(descriptors_that_break_a_rule_are_explained_at_once)
{
    fail_query(BAD_PARAM, 879);
    ck_assert_int_eq(printed, 1);
    fail_query(BAD_PARAM, 879);
    exit_with(1);
    ck_assert_int_eq(printed, 1);
}

TEST(a_convolution_that_has_not_succeeded_in_time_is_explained_while_the_job_lives)
{
    uint64_t before = clock_ms();
    fail_convolution(INTERNAL_ERROR);
    ck_assert(!explain_review(&(struct progress){.ms = before + RECOVERY_MS - 1}));
    ck_assert(explain_is_waiting());
    ck_assert(explain_review(&(struct progress){.ms = clock_ms() + RECOVERY_MS}));
    ck_assert(!explain_is_waiting());
    exit_with(1);
    ck_assert_int_eq(printed, 1);
}

TEST(a_refusal_is_told_once_and_takes_its_cause_from_the_exit)
{
    struct failure refusal = figures_refusal(6 * GiB);
    explain_refusal(&refusal);
    struct progress now = stuck_since(&refusal, RECOVERY_MS);
    ck_assert(explain_review(&now));
    ck_assert_int_eq(last_recorded().cause, CAUSE_UNMET_REQUEST);
    exit_with(3);
    ck_assert_int_eq(printed, 1);
    ck_assert(last_recorded().cause == CAUSE_REFUSAL && last_recorded().status == 3);
}

TEST(a_refusal_is_not_told_when_a_failure_came_after_it)
{
    struct failure refusal = figures_refusal(6 * GiB);
    explain_refusal(&refusal);
    fail_constructors(NULL);
    struct progress now = stuck_since(&refusal, RECOVERY_MS);
    ck_assert(!explain_review(&now));
    ck_assert_int_eq(printed, 1);
}

TEST(a_forked_child_tells_its_own_failures_and_not_its_parents)
{
    fail_constructors(NULL);
    fail_convolution(INTERNAL_ERROR);
    pid_t child = fork();
    if (child == 0) {
        printed = 0;
        exit_with(1);
        int inherited = printed;
        fail_constructors(NULL);
        _exit(10 * inherited + printed);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(WEXITSTATUS(status), 1);
}
