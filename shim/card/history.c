#include "shim/card/history.h"

#include "shim/base/clock.h"
#include "shim/card/accounts.h"
#include "shim/history/history.h"
#include "shim/report/report.h"

#include <string.h>

_Atomic uint64_t claim_of_process;

static struct trial trial_of(const struct card *card, const struct budget *budget)
{
    struct budget would_be;
    budget_start(&would_be, card->trial, min(card->trial.total, card->total - budget->taken), 0);
    struct trial trial = {.observed = true,
                          .insists = budget->retries,
                          .reserve = would_be.size,
                          .shown_total =
                              budget_shown_total(&would_be, &card->history.first_caller)};
    for (enum caller caller = 0; caller < CALLER_COUNT; caller++)
        trial.caches += card->epoch.has_cache[caller];
    return trial;
}

void card_snapshot(const struct card *card, struct snapshot *snapshot)
{
    const struct history *history = &card->history;
    const struct budget *budget = card->epoch.started ? &card->epoch.budget : &history->budget;
    struct card_usage usage = card_usage(card);
    bool has_cache = card->epoch.has_cache[CALLER_PYTORCH];
    *snapshot = (struct snapshot){
        .ms = card->accounts.ms,
        .ordinal = card->device,
        .total = card->accounts.ms ? card->total : 0,
        .free = card->accounts.free,
        .shown_total = budget->terms.total ? budget_shown_total(budget, &history->first_caller) : 0,
        .taken = budget->taken,
        .limit = card->limit,
        .limit_others = card->limit ? card->accounts.others.charged : 0,
        .limit_free = card_free_under_limit(card),
        .limit_used = card->limit ? card->accounts.others.charged + usage.charged : 0,
        .reserve_setting = card->settings.reserve,
        .wanted = budget->terms.wanted,
        .size = budget->size,
        .owed = budget->owed,
        .held = card->reserve.held,
        .lent = history->lent,
        .lent_unasked = budget->takes_all && history->lent,
        .lent_by_default =
            has_cache && !budget->terms.fixed && budget->terms.lend_mode == LEND_AUTO,
        .lend = budget->terms.lend_mode,
        .live = usage.live,
        .peak = max(history->peak, usage.live),
        .idle = usage.idle + usage.slab_free,
        .need = history->need + card->wanted,
        .refusals = history->refusals,
        .preallocation = history->preallocation,
        .trend = history->trend,
        .has_queried = history->has_queried,
        .retries = budget->retries,
    };
    if (card_is_observed(card)) {
        snapshot->trial = trial_of(card, budget);
        snapshot->wanted = card->trial.wanted;
    }
    snapshot->caches = history->caches;
    cache_use_follow(&snapshot->caches, usage.live);
    memcpy(snapshot->name, card->name, sizeof snapshot->name);
    memcpy(snapshot->uuid, card->uuid.bytes, sizeof snapshot->uuid);
    memcpy(snapshot->counters, history->counters, sizeof snapshot->counters);
    if (card->waits.count)
        snapshot->counters[COUNTER_WAITED_MS] += clock_ms() - card->board.notice.waiting_ms;
    for (enum library l = 0; l < LIBRARY_COUNT; l++)
        snapshot->libraries[l] = usage.library[l];
    for (const struct context *context = card->contexts; context; context = context->next) {
        snapshot->arena += context->counts->slabs;
        snapshot->counters[COUNTER_HITS] += context->counts->hits;
    }
}

bool card_keeps_timeline(void)
{
    return report_wanted() || history_wanted();
}

static void sample(struct card *card)
{
    if (card_keeps_timeline()) {
        struct snapshot snapshot;
        card_snapshot(card, &snapshot);
        card->history.caches = snapshot.caches;
        timeline_sample(&card->history.timeline, &snapshot);
    }
}

/* What a job has taken of the room that it claimed is no longer kept for it. */
static void report_to_claim(struct card *card, size_t taken)
{
    struct notice *notice = &card->board.notice;
    if (!claim_of_process || taken <= notice->taken)
        return;
    notice->claim = claim_of_process;
    notice->taken = taken;
    board_post(&card->board);
}

void card_publish(struct card *card)
{
    card->history.publication = PUBLISHED;
    struct card_usage usage = card_usage(card);
    report_to_claim(card, usage.charged);
    share_publish(card_share(card), &(struct share_figures){
                                        .charge = card_charge_with(card, 0),
                                        .held = card->reserve.held,
                                        .let_go = card->rooms.let_go,
                                        .live = usage.live,
                                        .pool = usage.idle + usage.slab_free,
                                        .rescued = card->history.counters[COUNTER_RESCUED],
                                    });
    sample(card);
}

void card_publish_soon(struct card *card)
{
    /* Publishing takes ten system calls. A few changes in a row, or one a second, can have them. */
    enum { BURST = 8, PERIOD_MS = 1000 };
    struct history *history = &card->history;
    uint64_t now = clock_ms();
    if (history->published_until_ms < now + (uint64_t)BURST * PERIOD_MS) {
        history->published_until_ms = max(history->published_until_ms, now) + PERIOD_MS;
        card_publish(card);
        return;
    }
    if (history->publication == PUBLISHED)
        history->publication = UNPUBLISHED;
    sample(card);
}

void card_event(struct card *card, enum event_kind kind, const char *call, size_t bytes)
{
    static const enum counter counters[] = {
        [EVENT_HANDLE] = COUNTER_HANDLES,   [EVENT_RESCUE] = COUNTER_RESCUED,
        [EVENT_REFUSAL] = COUNTER_REFUSALS, [EVENT_LOAN] = COUNTER_LOANS,
        [EVENT_FAILURE] = COUNTER_FAILURES, [EVENT_RESET] = COUNTER_COUNT,
        [EVENT_WAIT] = COUNTER_WAITS,
    };
    if (counters[kind] != COUNTER_COUNT)
        card->history.counters[counters[kind]]++;
    if (card_keeps_timeline()) {
        struct snapshot snapshot;
        card_snapshot(card, &snapshot);
        timeline_event(&card->history.timeline, &snapshot, kind, call, bytes);
    }
}

void card_note_grant(struct card *card, const char *call, const void *code, const struct ask *ask,
                     size_t lent)
{
    struct history *history = &card->history;
    const struct budget *budget = &card->epoch.budget;
    history->counters[COUNTER_MISSES]++;
    refusals_granted(&history->refusals, ask->asked);
    if (ask->asked >= budget->terms.total / 2 && budget->live <= ask->asked / 8)
        history->preallocation = (struct preallocation){ask->asked, code};
    if (!lent)
        return;
    /* What else the reserve lacks went to libraries. */
    size_t earlier = min(history->lent, minus(budget->size, budget->owed));
    history->lent = max(history->lent, earlier + lent);
    card_event(card, EVENT_LOAN, call, lent);
}

void card_note_refusal(struct card *card, const char *call, const struct ask *ask, bool by_driver)
{
    const struct budget *budget = &card->epoch.budget;
    size_t offer = budget_offer(budget);
    if (ask->caller.allowance == ALLOW_ALL_BUT_HALF)
        offer = max(offer, budget_all_but_half(budget));
    size_t room = card->accounts.free + card->reserve.held + card_usage(card).slab_free;
    bool bounded = card->limit || card_usage(card).slab_free;
    /* The loan does not remember a request that is larger than the card. */
    bool is_retry = ask->bytes > card->total ? ask->asked == card->history.refusals.latest.bytes
                                             : loan_is_retry(&card->epoch.loan, ask);
    refusals_add(
        &card->history.refusals,
        (struct refusal){
            .bytes = ask->asked,
            .ms = ask->now_ms,
            .offer = offer,
            .kept = budget->spare - offer,
            .withheld = ask->bytes <= budget->spare ? !by_driver : bounded && ask->bytes <= room,
            .last_try = !ask->caller.retries || ask->last_chance || is_retry,
        });
    card_event(card, EVENT_REFUSAL, call, ask->asked);
}
