#include "shim/requests/background.h"

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/card/drain.h"
#include "shim/card/history.h"
#include "shim/card/idle.h"
#include "shim/card/ordered.h"
#include "shim/report/report.h"
#include "shim/requests/dormancy.h"
#include "shim/requests/listener.h"
#include "shim/requests/reporting.h"
#include "shim/requests/worker.h"
#include "shim/room/caches.h"

enum { ROUND_MS = REPORT_PERIOD_MS };

enum thread_state { THREAD_UNSTARTED, THREAD_RUNNING, THREAD_MISSING };

static _Atomic enum thread_state state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static bool woken; /* guarded by the lock */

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
    trend_sample(&card->history.trend, (struct level){clock_ms(), card_usage(card).live});
    bool due = card->epoch.started && gate_allows(card, GATE_WAIT);
    bool keeps_figures = report_wanted() || (card->limit && ordered_can_yield(card));
    bool rebalances = due && card_watch(card) && (keeps_figures || card_is_unbalanced(card));
    if (due && !rebalances) {
        if (keeps_figures)
            card_measure_alone(card);
        card_publish(card);
    }
    card_unlock(card);
    if (rebalances)
        card_rebalance(card, KEEP_AS_IS);
}

static void catch_up(struct card *card)
{
    card_lock(card);
    if (card->history.publication != PUBLISHED)
        card_publish(card);
    card_unlock(card);
    listener_start(card);
}

/* Says whether any card's blocks are still ageing. */
static bool work(bool full_round)
{
    bool aging = false;
    if (full_round)
        dormancy_look();
    for (struct card *card = cards_first(); card && !is_exiting(); card = card->next) {
        if (is_aging(card) && idle_age(card))
            card_rebalance(card, KEEP_AS_IS);
        if (full_round && report_wanted())
            caches_measure(card);
        if (full_round)
            check_up(card);
        catch_up(card);
        aging |= is_aging(card);
    }
    log_flush();
    if (full_round && !is_exiting())
        reporting_write_if_changed();
    return aging;
}

/* Until the next tick if blocks are ageing or the thread is woken, else until the next round. */
static void rest(bool aging, uint64_t next_round)
{
    pthread_mutex_lock(&lock);
    while (!aging && !woken && clock_wait(&changed, &lock, next_round))
        continue;
    if (aging || woken)
        for (uint64_t tick = clock_ms() + POOL_TICK_MS; clock_wait(&changed, &lock, tick);)
            continue;
    woken = false;
    pthread_mutex_unlock(&lock);
}

static void run(void *unused)
{
    (void)unused;
    uint64_t next_round = clock_ms() + ROUND_MS;
    for (bool aging = false; rest(aging, next_round), worker_begin(); worker_end()) {
        bool full_round = clock_ms() >= next_round;
        aging = work(full_round);
        if (full_round)
            next_round = clock_ms() + ROUND_MS;
    }
}

void background_start(void)
{
    if (state != THREAD_UNSTARTED || is_exiting())
        return;
    pthread_mutex_lock(&lock);
    bool failed = false;
    if (state == THREAD_UNSTARTED) {
        clock_condition_init(&changed);
        static struct worker worker = {.run = run};
        failed = !worker_start(&worker);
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
