#include "shim/base/signals.h"

#include "shim/base/guard.h"

sigset_t signals_block(void)
{
    sigset_t deferrable;
    sigset_t before;
    sigfillset(&deferrable);
    /* Faults cannot wait, and sandboxes answer system calls from SIGSYS. */
    sigdelset(&deferrable, SIGSEGV);
    sigdelset(&deferrable, SIGBUS);
    sigdelset(&deferrable, SIGSYS);
    pthread_sigmask(SIG_BLOCK, &deferrable, &before);
    return before;
}

void signals_restore(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

/* Python's faulthandler installs such handlers in many jobs, but on a stack of their own. */
static bool may_be_running_unblocked(int number, bool is_off_own_stack)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_flags & SA_NODEFER &&
           !(action.sa_flags & SA_ONSTACK && is_off_own_stack);
}

bool signals_may_have_interrupted(void)
{
    struct guard guard = guard_enter();
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    stack_t stack;
    bool is_off_own_stack =
        sigaltstack(NULL, &stack) == 0 && !(stack.ss_flags & (SS_DISABLE | SS_ONSTACK));
    /* A signal is blocked while its handler runs, unless the handler was installed otherwise. */
    bool may = false;
    for (int number = 1; number < NSIG && !may; number++)
        may = sigismember(&blocked, number) == 1 ||
              may_be_running_unblocked(number, is_off_own_stack);
    guard_leave(guard);
    return may;
}

bool signals_use_own_stack(void)
{
    stack_t stack;
    return sigaltstack(NULL, &stack) == 0 && stack.ss_flags & SS_ONSTACK;
}

void once_run(struct once *once, void (*run)(void))
{
    if (once->done)
        return;
    sigset_t before = signals_block();
    pthread_once(&once->control, run);
    once->done = true;
    signals_restore(&before);
}
