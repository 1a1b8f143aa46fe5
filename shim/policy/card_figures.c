/* Measuring a card and passing the figures on. A limit makes the card a smaller one here, so that
 * the budget need not know of it. */
#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/policy/card.h"
#include "shim/policy/process.h"
#include "shim/report/report.h"
#include "shim/share/job.h"

#include <string.h>

/* The most that a first handle is reported to cost. A measurement above it may be a neighbour's
 * growth, which must not shrink the job's limit for the rest of its life. */
#define LOADED_CHARGED_MAX (320 * MiB)

struct card_usage card_usage(const struct card *card)
{
    struct card_usage usage = {.live = card->holdings.bytes[LIBRARY_NONE] + card->ordered.reserved};
    for (enum library l = LIBRARY_NONE + 1; l < LIBRARY_COUNT; l++)
        usage.library[l] = card->holdings.bytes[l];
    for (const struct context *context = card->contexts; context; context = context->next) {
        if (!context->alive)
            continue;
        usage.live += context->counts->live;
        usage.idle += context->counts->idle;
        usage.slab_free += context->counts->slab_free;
        usage.contexts += context->estimate;
        for (enum library l = 0; l < LIBRARY_COUNT; l++) {
            usage.library[l] += context->loaded[l];
            /* Nobody sees the memory of the job's own rescued calls come back. */
            usage.doubtful += minus(context->loaded[l], l ? LOADED_CHARGED_MAX : 0);
        }
    }
    for (enum library l = 0; l < LIBRARY_COUNT; l++)
        usage.libraries += usage.library[l];
    usage.all = usage.live + usage.idle + usage.slab_free + usage.libraries + card->reserve.held +
                card->releasing;
    return usage;
}

/* What counts against the limit. */
static size_t charge(const struct card *card)
{
    struct card_usage usage = card_usage(card);
    return usage.contexts + usage.all - usage.doubtful;
}

static size_t free_under_limit(const struct card *card)
{
    return minus(card->limit, card->others.charged + charge(card));
}

size_t card_room(const struct card *card)
{
    size_t room = minus(card->free, card->others.let_go);
    return card->limit ? min(room, free_under_limit(card)) : room;
}

static void join(struct card *card)
{
    if (card->joined)
        return;
    struct share_terms terms = {
        .state = settings()->state, .job = job_name(), .total = card->total, .limit = card->limit};
    memcpy(terms.uuid, card->uuid.bytes, sizeof terms.uuid);
    process_defer_fork();
    share_join(&card->share, &terms);
    process_allow_fork();
    card->joined = true;
}

/* What has been let go stays charged, so that the job's other processes leave it alone. */
static size_t on_leave(const struct card *card)
{
    return minus(card->let_go, card->reserve.held);
}

bool card_charge(struct card *card, size_t bytes)
{
    if (!card->limit)
        return true;
    join(card);
    return share_charge(&card->share, charge(card) + max(bytes, on_leave(card)));
}

/* Hits of the pool are not measured, and the job may have had its peak among them. */
static void note_peaks(struct card *card, size_t live)
{
    for (struct context *context = card->contexts; context; context = context->next) {
        if (context->counts->peak_live > context->measured_peak) {
            size_t peak =
                minus(card->measured_live + context->counts->peak_live, context->measured_live);
            card->peak = max(card->peak, peak);
            budget_note_peak(&card->budget, peak);
        }
        context->measured_live = context->counts->live;
        context->measured_peak = context->counts->peak_live;
    }
    card->measured_live = live;
    card->peak = max(card->peak, live);
}

static size_t spare(const struct card *card, const struct card_usage *usage)
{
    size_t shims = card->reserve.held + usage->idle;
    size_t spare = card_room(card) + shims;
    /* Contexts and handles can take the job past its limit. They do so out of the reserve. */
    return card->limit ? min(spare, minus(card->limit + shims, card->others.charged + charge(card)))
                       : spare;
}

void card_recount(struct card *card)
{
    struct card_usage usage = card_usage(card);
    note_peaks(card, usage.live);
    if (!card->started)
        return;
    budget_update(&card->budget, spare(card, &usage), usage.live + usage.slab_free);
    card->claim = card->budget.live;
}

CUresult card_measure(struct card *card)
{
    size_t free;
    size_t total;
    CUresult status = driver.memory_info(&free, &total);
    if (status != CUDA_SUCCESS)
        return status;
    card->free = free;
    card->measured_ms = clock_ms();
    join(card);
    card->others = share_view(&card->share);
    ordered_measure(&card->ordered);
    card_recount(card);
    return CUDA_SUCCESS;
}

void card_start(struct card *card)
{
    if (card->started)
        return;
    size_t total = card->limit ? card->limit : card->total;
    bool left_alone = card->spills && !card->limit;
    size_t wanted = settings_reserve(total, left_alone ? 0 : budget_default_reserve(total));
    struct budget_terms terms = {
        .total = total,
        .wanted = min(wanted, total / 2),
        .total_mode = left_alone && !wanted ? TOTAL_REAL : settings()->total,
        .lend_mode = settings()->lend,
        .retries = card->allocator_retries,
    };
    struct card_usage usage = card_usage(card);
    budget_start(&card->budget, terms, spare(card, &usage), usage.live + usage.slab_free);
    card->started = true;
    log_info("GPU %d: a reserve of %s; the total is shown as %s of %s", card->device,
             size_format(card->budget.size).text, size_format(card->budget.shown_total).text,
             size_format(card->total).text);
}

void card_snapshot(const struct card *card, struct snapshot *snapshot)
{
    struct card_usage usage = card_usage(card);
    *snapshot = (struct snapshot){
        .ms = card->measured_ms,
        .ordinal = card->device,
        .total = card->measured_ms ? card->total : 0,
        .free = card->free,
        .shown_total = card->budget.shown_total,
        .taken = card->budget.taken,
        .limit = card->limit,
        .limit_others = card->limit ? card->others.charged : 0,
        .wanted = card->budget.terms.wanted,
        .limit_free = free_under_limit(card),
        .size = card->budget.size,
        .owed = card->budget.owed,
        .held = card->reserve.held,
        .lent = card->lent,
        .live = usage.live,
        .peak = max(card->peak, usage.live),
        .idle = usage.idle + usage.slab_free,
        .refusal = card->refusal,
    };
    memcpy(snapshot->name, card->name, sizeof snapshot->name);
    memcpy(snapshot->uuid, card->uuid.bytes, sizeof snapshot->uuid);
    memcpy(snapshot->counters, card->counters, sizeof snapshot->counters);
    for (enum library l = 0; l < LIBRARY_COUNT; l++)
        snapshot->libraries[l] = usage.library[l];
    for (const struct context *context = card->contexts; context; context = context->next) {
        snapshot->arena += context->counts->slabs;
        snapshot->counters[COUNTER_HITS] += context->counts->hits;
    }
}

void card_publish(struct card *card)
{
    struct card_usage usage = card_usage(card);
    join(card);
    share_publish(&card->share, &(struct share_figures){
                                    .charge = charge(card) + on_leave(card),
                                    .held = card->reserve.held,
                                    .let_go = card->let_go,
                                    .live = usage.live,
                                    .pool = usage.idle + usage.slab_free,
                                    .rescued = card->counters[COUNTER_RESCUED],
                                });
    if (report_wanted()) {
        struct snapshot snapshot;
        card_snapshot(card, &snapshot);
        timeline_sample(&card->timeline, &snapshot);
    }
}

void card_event(struct card *card, enum event_kind kind, const char *call, size_t bytes)
{
    static const enum counter counters[] = {
        [EVENT_HANDLE] = COUNTER_HANDLES,   [EVENT_RESCUE] = COUNTER_RESCUED,
        [EVENT_REFUSAL] = COUNTER_REFUSALS, [EVENT_LOAN] = COUNTER_LOANS,
        [EVENT_FAILURE] = COUNTER_FAILURES, [EVENT_RESET] = COUNTER_COUNT,
    };
    if (counters[kind] != COUNTER_COUNT)
        card->counters[counters[kind]]++;
    if (report_wanted()) {
        struct snapshot snapshot;
        card_snapshot(card, &snapshot);
        timeline_event(&card->timeline, &snapshot, kind, call, bytes);
    }
}
