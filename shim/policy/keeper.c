#include "shim/policy/keeper.h"

#include "shim/base/clock.h"
#include "shim/policy/context.h"
#include "shim/policy/release.h"
#include "shim/policy/settle.h"
#include "shim/policy/tell.h"
#include "shim/report/report.h"

#include <signal.h>
#include <sys/prctl.h>

enum {
    ROUND_MS = REPORT_PERIOD_MS,
    /* It may be in a free that waits for a kernel that never ends, and exit must not. */
    STOP_MS = 1000,
};

enum keeper_state { KEEPER_UNSTARTED, KEEPER_RUNNING, KEEPER_MISSING };

static _Atomic enum keeper_state state;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed;
static bool hurried, working; /* guarded by the lock */

/* Gives back the blocks that have lingered. */
static void tick(struct card *card)
{
    uint64_t hits = 0;
    for (struct context *context = card->contexts; context; context = context->next) {
        pool_tick(context->pool, clock_ms());
        /* A free holds up the job's launches while it waits, and the kernel that it waits for may
         * need one of them. A plain wait holds up nothing. */
        if (!process.has_peers && pool_has_aged(context->pool))
            release_wait(context);
        hits += context->counts->hits;
    }
    if (!process.has_peers && !process.exiting && settle_evict(card, POOL_EVICT_AGED))
        settle_afresh(card);
    card->ticking = hits != card->hits_seen || card_usage(card).idle;
    card->hits_seen = hits;
}

/* A job that is warm calls no hook for days. Leaves the driver alone if all is as it should be. */
static void look_after(struct card *card)
{
    if (!card->started || process.captures)
        return;
    size_t held = card->reserve.held;
    bool astray = settle_holds(card) && (held < whole_grains(card->budget.terms.wanted) ||
                                         share_hold(&card->share, card->budget.owed) < held);
    if (astray || report_wanted() || (card->limit && card->ordered.count))
        settle_afresh(card);
    else
        card_publish(card);
}

/* Says whether any card is still ticking. */
static bool work(bool full_round)
{
    bool ticking = false;
    for (struct card *card = cards_first(); card && !process.exiting; card = card->next) {
        card_lock(card);
        if (card->ticking)
            tick(card);
        if (full_round)
            look_after(card);
        ticking |= card->ticking;
        settle_leave(card);
    }
    if (full_round && !process.exiting)
        tell_report_if_changed();
    return ticking;
}

static void *run(void *unused)
{
    (void)unused;
    this_thread.inside = 1;
    prctl(PR_SET_NAME, "cuheadroom");
    uint64_t next_round = clock_ms() + ROUND_MS;
    bool ticking = false;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!ticking && !hurried && clock_wait(&changed, &lock, next_round))
            continue;
        if (ticking || hurried)
            for (uint64_t next_tick = clock_ms() + POOL_TICK_MS;
                 clock_wait(&changed, &lock, next_tick);)
                continue;
        if (process.exiting)
            break;
        hurried = false;
        working = true;
        pthread_mutex_unlock(&lock);

        bool full_round = clock_ms() >= next_round;
        ticking = work(full_round);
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

void keeper_start(void)
{
    if (state != KEEPER_UNSTARTED || process.exiting)
        return;
    pthread_mutex_lock(&lock);
    bool failed = false;
    if (state == KEEPER_UNSTARTED) {
        failed = !spawn();
        state = failed ? KEEPER_MISSING : KEEPER_RUNNING;
    }
    pthread_mutex_unlock(&lock);
    if (failed)
        settle_quiet(!process.captures); /* nobody would give idle blocks back */
}

void keeper_hurry(void)
{
    keeper_start();
    if (state != KEEPER_RUNNING)
        return;
    pthread_mutex_lock(&lock);
    hurried = true;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
}

void keeper_stop(void)
{
    if (state != KEEPER_RUNNING)
        return;
    uint64_t deadline = clock_ms() + STOP_MS;
    pthread_mutex_lock(&lock);
    while (working && clock_wait(&changed, &lock, deadline))
        continue;
    pthread_mutex_unlock(&lock);
}

bool keeper_is_missing(void)
{
    return state == KEEPER_MISSING;
}
