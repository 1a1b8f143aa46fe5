#include "shim/base/interrupt.h"

#include "shim/base/fork.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

enum { WATCHED = 2 };

static const int numbers[WATCHED] = {SIGINT, SIGTERM};
static atomic_uint interrupts;

/* Changed only while fork is deferred, which is also their lock. */
static unsigned watches;
static struct watched {
    struct sigaction jobs;
    enum {
        UNWRAPPED,
        WRAPPED,
        /* The job replaced our handler, and may call it or put it back. Wrapping the new one could
         * make the two call each other for ever. */
        GIVEN_AWAY,
    } state;
} watched[WATCHED];

static void count_and_forward(int number, siginfo_t *info, void *context)
{
    const struct sigaction *jobs = &watched[number == numbers[1]].jobs;
    interrupts++;
    if (jobs->sa_flags & SA_SIGINFO)
        jobs->sa_sigaction(number, info, context);
    else
        jobs->sa_handler(number);
}

static void wrap(int number, struct watched *signal)
{
    struct sigaction action;
    if (signal->state != UNWRAPPED || sigaction(number, NULL, &action) != 0 ||
        action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
        action.sa_sigaction == count_and_forward)
        return;
    signal->jobs = action;
    action.sa_sigaction = count_and_forward;
    action.sa_flags |= SA_SIGINFO;
    struct sigaction replaced;
    if (sigaction(number, &action, &replaced) != 0)
        return;
    if (replaced.sa_handler == signal->jobs.sa_handler)
        signal->state = WRAPPED;
    else /* another thread has just changed it */
        sigaction(number, &replaced, NULL);
}

static void unwrap(int number, struct watched *signal)
{
    struct sigaction action;
    if (signal->state != WRAPPED || sigaction(number, NULL, &action) != 0)
        return;
    bool is_ours = action.sa_sigaction == count_and_forward;
    /* A job that has set its own handler again, as Python does, is where it was before. */
    bool is_jobs = action.sa_handler == signal->jobs.sa_handler;
    signal->state = is_ours || is_jobs ? UNWRAPPED : GIVEN_AWAY;
    if (is_ours && sigaction(number, &signal->jobs, &action) == 0 &&
        action.sa_sigaction != count_and_forward) {
        sigaction(number, &action, NULL);
        signal->state = GIVEN_AWAY;
    }
}

struct interrupt_watch interrupt_watch_begin(void)
{
    struct interrupt_watch watch = {interrupts};
    fork_defer();
    watches++;
    for (int i = 0; i < WATCHED; i++)
        wrap(numbers[i], &watched[i]);
    fork_allow();
    return watch;
}

bool interrupt_came(struct interrupt_watch watch)
{
    return interrupts != watch.seen;
}

void interrupt_watch_end(void)
{
    fork_defer();
    watches--;
    for (int i = 0; i < WATCHED && !watches; i++)
        unwrap(numbers[i], &watched[i]);
    fork_allow();
}
