#include "shim/requests/background.h"

#include "shim/base/clock.h"
#include "shim/card/balance.h"
#include "shim/card/drain.h"
#include "shim/card/history.h"
#include "shim/card/idle.h"
#include "shim/report/report.h"
#include "shim/requests/reporting.h"
#include "shim/requests/thread.h"

#include <signal.h>
#include <sys/prctl.h>

enum {
    ROUND_MS = REPORT_PERIOD_MS,
    /* It may be in a free that waits for a kernel that never ends, and exit must not. */
    STOP_MS = 1000,
};

enum thread_state { THREAD_UNSTARTED, THREAD_RUNNING, THREAD_MISSING };

static _Atomic enum thread_state state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static bool woken, working; /* guarded by the lock */

static bool is_exiting(void)
{
    return gate_is_closed_for(CLOSED_EXIT);
}

static bool is_aging(struct card *card)
{
    card_lock(card);
    bool aging = card->aging.active;
    card_unlock(card);
    return aging;
}

/* A job that is warm calls no hook for days. Leaves the driver alone if all is as it should be. */
static void check_up(struct card *card)
{
    card_lock(card);
    bool due = card->epoch.started && gate_allows(card, GATE_WAIT);
    bool must_measure = due && (card_is_unbalanced(card) || report_wanted() ||
                                (card->limit && card->epoch.ordered.count));
    if (due && !must_measure)
        card_publish(card);
    card_unlock(card);
    if (must_measure)
        card_rebalance(card, KEEP_AS_IS);
}

/* Says whether any card's blocks are still ageing. */
static bool work(bool full_round)
{
    bool aging = false;
    for (struct card *card = cards_first(); card && !is_exiting(); card = card->next) {
        if (is_aging(card) && idle_age(card))
            card_rebalance(card, KEEP_AS_IS);
        if (full_round)
            check_up(card);
        aging |= is_aging(card);
    }
    if (full_round && !is_exiting())
        reporting_write_if_changed();
    return aging;
}

static void *run(void *unused)
{
    (void)unused;
    this_thread.inside = 1;
    prctl(PR_SET_NAME, "cuheadroom");
    uint64_t next_round = clock_ms() + ROUND_MS;
    bool aging = false;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!aging && !woken && clock_wait(&changed, &lock, next_round))
            continue;
        if (aging || woken)
            for (uint64_t next_tick = clock_ms() + POOL_TICK_MS;
                 clock_wait(&changed, &lock, next_tick);)
                continue;
        if (is_exiting())
            break;
        woken = false;
        working = true;
        pthread_mutex_unlock(&lock);

        bool full_round = clock_ms() >= next_round;
        aging = work(full_round);
        if (full_round)
            next_round = clock_ms() + ROUND_MS;

        pthread_mutex_lock(&lock);
        working = false;
        pthread_cond_broadcast(&changed);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static bool spawn(void)
{
    clock_condition_init(&changed);

    /* A thread starts with its creator's mask, and the job's signals are not for this one. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        pthread_detach(thread);
    return started;
}

void background_start(void)
{
    if (state != THREAD_UNSTARTED || is_exiting())
        return;
    pthread_mutex_lock(&lock);
    bool failed = false;
    if (state == THREAD_UNSTARTED) {
        failed = !spawn();
        state = failed ? THREAD_MISSING : THREAD_RUNNING;
    }
    pthread_mutex_unlock(&lock);
    if (failed)
        gate_close(CLOSED_UNTENDED);
}

void background_wake(void)
{
    background_start();
    if (state != THREAD_RUNNING)
        return;
    pthread_mutex_lock(&lock);
    woken = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void background_stop(void)
{
    if (state != THREAD_RUNNING)
        return;
    uint64_t deadline = clock_ms() + STOP_MS;
    pthread_mutex_lock(&lock);
    while (working && clock_wait(&changed, &lock, deadline))
        continue;
    pthread_mutex_unlock(&lock);
}
