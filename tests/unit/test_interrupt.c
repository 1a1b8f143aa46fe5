#include "shim/base/interrupt.h"
#include "tests/unit/unit.h"

#include <signal.h>

static volatile sig_atomic_t plain_calls, informed_number, chained_calls;
static struct sigaction previous;

static void plain(int number)
{
    (void)number;
    plain_calls++;
}

static void informed(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    informed_number = info->si_signo;
}

static void chained(int number, siginfo_t *info, void *context)
{
    chained_calls++;
    previous.sa_sigaction(number, info, context);
}

static struct sigaction action_of(int number)
{
    struct sigaction action;
    ck_assert_int_eq(sigaction(number, NULL, &action), 0);
    return action;
}

TEST(the_jobs_handlers_still_run_and_are_put_back_after_the_last_watch)
{
    sigaction(SIGINT, &(struct sigaction){.sa_handler = plain, .sa_flags = SA_RESTART}, NULL);
    sigaction(SIGTERM, &(struct sigaction){.sa_sigaction = informed, .sa_flags = SA_SIGINFO}, NULL);
    int flags = action_of(SIGINT).sa_flags;
    struct interrupt_watch first = interrupt_watch_begin();
    ck_assert(!interrupt_came(first));
    raise(SIGINT);
    ck_assert(interrupt_came(first) && plain_calls == 1);

    struct interrupt_watch second = interrupt_watch_begin();
    interrupt_watch_end();
    ck_assert(!interrupt_came(second));
    raise(SIGTERM);
    ck_assert(interrupt_came(second) && informed_number == SIGTERM);
    interrupt_watch_end();
    ck_assert(action_of(SIGINT).sa_handler == plain && action_of(SIGINT).sa_flags == flags);
    ck_assert(action_of(SIGTERM).sa_sigaction == informed);
}

TEST(a_signal_with_no_handler_is_left_alone)
{
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_DFL);
    interrupt_watch_begin();
    ck_assert(action_of(SIGINT).sa_handler == SIG_IGN && action_of(SIGTERM).sa_handler == SIG_DFL);
}

TEST(a_handler_that_is_set_during_a_watch_stays_and_may_call_the_one_before_it)
{
    signal(SIGINT, plain);
    interrupt_watch_begin();
    sigaction(SIGINT, &(struct sigaction){.sa_sigaction = chained, .sa_flags = SA_SIGINFO},
              &previous);
    interrupt_watch_end();
    ck_assert(action_of(SIGINT).sa_sigaction == chained);
    interrupt_watch_begin();
    raise(SIGINT);
    ck_assert(chained_calls == 1 && plain_calls == 1);
}

/* Python has one C function for every handler, and a notebook sets it again for each cell. */
TEST(a_handler_that_is_set_again_during_a_watch_is_watched_by_the_next)
{
    signal(SIGINT, plain);
    interrupt_watch_begin();
    signal(SIGINT, plain);
    interrupt_watch_end();
    struct interrupt_watch watch = interrupt_watch_begin();
    raise(SIGINT);
    ck_assert(interrupt_came(watch) && plain_calls == 1);
}
