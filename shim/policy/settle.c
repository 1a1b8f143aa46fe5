#include "shim/policy/settle.h"

#include "shim/policy/context.h"
#include "shim/policy/keeper.h"
#include "shim/policy/tell.h"
#include "shim/report/report.h"

/* The card on which the job has most. Frameworks touch cards that they never use, and a reserve on
 * each of those would be taken from the ranks that do. */
static struct card *_Atomic busiest;
static atomic_bool busiest_changed;

static void elect(void)
{
    struct card *holder = busiest;
    struct card *winner = holder;
    /* With a margin, or cards that are used alike would pass the reserve to and fro. */
    size_t to_beat = holder ? holder->claim + holder->claim / 8 : 0;
    for (struct card *card = cards_first(); card; card = card->next) {
        size_t claim = card->claim;
        if (card != holder && claim > to_beat) {
            winner = card;
            to_beat = claim;
        }
    }
    if (winner != holder && atomic_compare_exchange_strong(&busiest, &holder, winner) && holder)
        busiest_changed = true;
}

bool settle_holds(const struct card *card)
{
    return card->started && card->budget.terms.wanted &&
           (card->budget.has_handle || (card == busiest && card->has_allocated));
}

static size_t owed_here(const struct card *card)
{
    return settle_holds(card) ? card->budget.owed : 0;
}

static bool evict(struct card *card, enum pool_evict which)
{
    bool any = false;
    for (struct context *context = card->contexts; context; context = context->next) {
        size_t evictable =
            context->counts->idle + (which == POOL_EVICT_EMPTY ? context->counts->slabs : 0);
        struct visit visit;
        if (!evictable || !visit_context(&visit, context))
            continue;
        /* A capture that begins meanwhile waits for the visit, so this may go on. */
        for (struct pool_span span; (span = pool_evict(context->pool, which)).address; any = true)
            context_release(context, span);
        visit_end(&visit);
    }
    return any;
}

bool settle_evict(struct card *card, enum pool_evict which)
{
    return !process.captures && evict(card, which);
}

static bool keeps_idle(const struct card *card)
{
    if (process.captures || process.has_peers || process.exiting || keeper_is_missing())
        return false;
    /* The frees of an allocator that has its own cache are meant for the driver. */
    enum pool_mode mode = settings()->pool;
    return mode == POOL_ON || (mode == POOL_AUTO && !card->budget.terms.retries);
}

static bool apply_keeping(struct card *card)
{
    bool keep = keeps_idle(card);
    for (struct context *context = card->contexts; context; context = context->next)
        pool_keep_idle(context->pool, keep);
    return keep;
}

bool settle_may_hold(const struct card *card)
{
    return !card->rooms && !card->trimming && !card->ending && !process.captures &&
           !process.exiting;
}

static void hold(struct context *current, size_t target)
{
    struct card *card = current->card;
    size_t allowed = share_hold(&card->share, owed_here(card));
    target = min(target, min(allowed, owed_here(card)));
    /* Freeing plain memory waits for the device, and so could stall a collective. */
    if (card->reserve.method != RESERVE_PLAIN || !process.has_peers)
        reserve_shrink(card, target);
    if (settle_may_hold(card))
        reserve_grow(current, min(target, card->reserve.held + card_room(card)));
}

/* The job can take its idle blocks back unmeasured, so they are not room that the driver has. */
static size_t to_hold(const struct card *card)
{
    struct budget in_use = card->budget;
    in_use.spare = max(in_use.owed, minus(in_use.spare, card_usage(card).idle));
    return budget_to_hold(&in_use);
}

void settle_at(struct context *current, size_t held)
{
    struct card *card = current->card;
    if (!apply_keeping(card) && !process.has_peers)
        settle_evict(card, POOL_EVICT_IDLE);
    elect();
    if (card->started && current->alive)
        hold(current, max(held, to_hold(card)));
    if (!card->rooms)
        card->let_go = 0;
    card_publish(card);
}

void settle(struct context *current)
{
    settle_at(current, current->card->reserve.held);
}

void settle_afresh(struct card *card)
{
    struct visit visit;
    if (!visit_card(&visit, card)) {
        card_publish(card);
        return;
    }
    if (card_measure(card) == CUDA_SUCCESS)
        settle(visit.context);
    visit_end(&visit);
}

void settle_leave(struct card *card)
{
    bool tended = card->started && (settle_holds(card) || card->limit || report_wanted());
    bool first = card->started && !card->reported;
    card->reported = card->started;
    card_unlock(card);
    if (tended)
        keeper_start();
    if (first)
        tell_report(); /* so that a job killed at once still leaves one */
    if (busiest_changed && atomic_exchange(&busiest_changed, false))
        settle_all();
}

void settle_quiet(bool may_free)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        apply_keeping(card);
        card_await(card, &card->busy);
        if (may_free && evict(card, POOL_EVICT_IDLE)) {
            card_publish(card);
            card_await(card, &card->busy);
        }
        card_unlock(card);
    }
}

void settle_peers(void)
{
    if (process.has_peers)
        return;
    process.has_peers = true;
    settle_quiet(!process.captures);
}

void settle_all(void)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        if (card->started)
            settle_afresh(card);
        card_unlock(card);
    }
}
