#include "shim/card/accounts.h"

#include "shim/base/clock.h"
#include "shim/card/ordered.h"
#include "shim/card/visit.h"
#include "shim/share/job.h"

#include <string.h>

/* The most that a first handle is reported to cost. A measurement above it may be a neighbour's
 * growth, which must not shrink the job's limit for the rest of its life. */
#define LOADED_CHARGED_MAX (320 * MiB)

atomic_bool accounts_have_managed;

struct card_usage card_usage(const struct card *card)
{
    struct card_usage usage = {.live = card->holdings.bytes[LIBRARY_NONE] + ordered_bytes(card)};
    size_t contexts = 0;
    size_t doubtful = 0;
    for (enum library l = LIBRARY_NONE + 1; l < LIBRARY_COUNT; l++)
        usage.library[l] = card->holdings.bytes[l];
    for (const struct context *context = card->contexts; context; context = context->next) {
        if (!context->alive)
            continue;
        usage.live += context->counts->live;
        usage.deferred += context->counts->deferred;
        usage.idle += context->counts->idle;
        usage.slab_free += context->counts->slab_free;
        contexts += context->estimate;
        for (enum library l = 0; l < LIBRARY_COUNT; l++) {
            usage.library[l] += context->loaded[l];
            /* Nobody sees the memory of the job's own rescued calls come back. */
            doubtful += minus(context->loaded[l], l ? LOADED_CHARGED_MAX : 0);
        }
    }
    for (enum library l = 0; l < LIBRARY_COUNT; l++)
        usage.libraries += usage.library[l];
    usage.all = usage.live + usage.idle + usage.slab_free + usage.libraries + card->reserve.held +
                card->accounts.releasing;
    usage.charged = contexts + usage.all - doubtful;
    return usage;
}

size_t card_free_under_limit(const struct card *card)
{
    return minus(card->limit, card->accounts.others.charged + card_usage(card).charged);
}

size_t card_available(const struct card *card)
{
    size_t free = minus(card->accounts.free, card->accounts.others.let_go);
    return card->limit ? min(free, card_free_under_limit(card)) : free;
}

struct share *card_share(struct card *card)
{
    if (!card->share.joined) {
        struct share_terms terms = {.state = settings()->state,
                                    .job = job_name(),
                                    .total = card->total,
                                    .limit = card->limit};
        memcpy(terms.uuid, card->uuid.bytes, sizeof terms.uuid);
        share_join(&card->share, &terms);
    }
    return &card->share;
}

size_t card_charge_with(const struct card *card, size_t bytes)
{
    /* What has been let go stays charged, so that the job's other processes leave it alone. */
    return card_usage(card).charged + max(bytes, minus(card->rooms.let_go, card->reserve.held));
}

enum share_answer card_charge(struct card *card, size_t bytes, bool may_wait)
{
    if (!card->limit)
        return SHARE_GRANTED;
    enum share_answer answer =
        share_charge(card_share(card), card_charge_with(card, bytes), may_wait);
    /* Memory that could not be recorded would be charged to nobody. */
    if (answer == SHARE_GRANTED && !holdings_prepare(&card->holdings))
        return may_wait ? SHARE_CONTESTED : SHARE_REFUSED;
    return answer;
}

/* Hits of the pool are not measured, and the job may have had its peak among them. */
static size_t peak_since_last_count(struct card *card, size_t live)
{
    size_t peak = live;
    for (struct context *context = card->contexts; context; context = context->next) {
        if (context->counts->peak_live > context->measured_peak)
            peak = max(peak, minus(card->accounts.live + context->counts->peak_live,
                                   context->measured_live));
        context->measured_live = context->counts->live;
        context->measured_peak = context->counts->peak_live;
    }
    card->accounts.live = live;
    return peak;
}

static size_t spare(const struct card *card, const struct card_usage *usage)
{
    size_t shims = card->reserve.held + usage->idle;
    size_t spare = card_available(card) + shims;
    size_t used = card->accounts.others.charged + usage->charged;
    /* Contexts and handles can take the job past its limit. They do so out of the reserve. */
    return card->limit ? min(spare, minus(card->limit + shims, used)) : spare;
}

void card_recount(struct card *card)
{
    struct card_usage usage = card_usage(card);
    size_t peak = peak_since_last_count(card, usage.live);
    card->history.peak = max(card->history.peak, peak);
    size_t given_back = usage.live + usage.idle + card->reserve.held + card->accounts.releasing;
    card->history.need = max(card->history.need, peak + minus(usage.charged, given_back));
    if (!card->epoch.started)
        return;
    struct budget *budget = &card->epoch.budget;
    budget_note_peak(budget, peak);
    budget_update(budget, spare(card, &usage), usage.live + usage.slab_free);
    atomic_store_explicit(&card->accounts.claim, budget->live, memory_order_relaxed);
}

bool card_is_roomy(const struct card *card, size_t bytes)
{
    /* All that the user's other processes can have let go is their reserves: an eighth of the card,
     * unless they have been seen to hold more. */
    const struct share_view *others = &card->accounts.others;
    size_t unseen = max(card->total / 8, others->held + others->let_go);
    return card->epoch.started && !card->limit &&
           minus(card->accounts.free, bytes) >= card->wanted + unseen && !others->let_go;
}

static bool ask_driver(struct card *card)
{
    size_t free;
    size_t total;
    if (driver.memory_info(&free, &total) != CUDA_SUCCESS)
        return false;
    card->accounts.free = free;
    card->accounts.ms = clock_ms();
    return true;
}

bool card_measure_here(struct card *card)
{
    return card_measure_for(card, SIZE_MAX);
}

bool card_measure_for(struct card *card, size_t bytes)
{
    if (!ask_driver(card))
        return false;
    if (!card_is_roomy(card, bytes))
        card->accounts.others = share_view(card_share(card));
    ordered_measure(card);
    card_recount(card);
    return true;
}

bool card_measure(struct card *card)
{
    struct visit visit;
    if (!visit_card(&visit, card, GATE_MEASURE))
        return false;
    bool measured = card_measure_here(card);
    visit_end(&visit);
    return measured;
}

void card_measure_alone(struct card *card)
{
    struct visit visit;
    if (!visit_card(&visit, card, GATE_MEASURE))
        return;
    if (ask_driver(card)) {
        ordered_measure(card);
        card_recount(card);
    }
    visit_end(&visit);
}

void card_start(struct card *card)
{
    if (card->epoch.started)
        return;
    bool left_alone = card_is_observed(card) || (card->spills && !card->limit && !card->wanted);
    struct budget_terms terms = {
        .total = card->limit ? card->limit : card->total,
        .wanted = card->wanted,
        .total_mode = left_alone ? TOTAL_REAL : card->settings.total,
        .lend_mode = card->settings.lend,
        .fixed = settings_fix_reserve(&card->settings),
    };
    struct card_usage usage = card_usage(card);
    budget_start(&card->epoch.budget, terms, spare(card, &usage), usage.live + usage.slab_free);
    card->epoch.started = true;
    card->epoch.hold.started_ms = card->epoch.hold.library_ms = clock_ms();
    card->history.first_caller = (struct treatment){.retries = card->retrying_is_loaded};
    card->history.has_caller = false;
}

void card_start_for(struct card *card, const struct treatment *caller)
{
    card_start(card);
    if (!card->history.has_caller)
        card->history.first_caller = *caller;
    card->history.has_caller = true;
}

void card_meet(struct card *card, enum caller caller, const struct treatment *treatment)
{
    card_start_for(card, treatment);
    card->epoch.has_cache[caller] |= treatment->askable;
    budget_meet(&card->epoch.budget, treatment);
}

bool card_may_hold(const struct card *card)
{
    return !card->rooms.rescues && !card->gate.frees && gate_allows(card, GATE_HOLD) &&
           !hold_is_paused(&card->epoch.hold, clock_ms());
}

struct figures card_figures(const struct card *card, bool measured)
{
    struct card_usage usage = card_usage(card);
    bool has_ordered = ordered_can_yield(card);
    return (struct figures){
        .budget = measured && card->epoch.started ? &card->epoch.budget : NULL,
        .loan = &card->epoch.loan,
        .capacity = card->spills ? SIZE_MAX : card->total,
        .free = card->accounts.free,
        .available = card_available(card),
        .held = card->reserve.held,
        .idle = usage.idle,
        .arena_unused = usage.slab_free,
        .libraries = usage.libraries,
        .limit_free = card_free_under_limit(card),
        .pool_can_give = usage.idle || usage.slab_free || usage.deferred || card->gate.frees ||
                         (card->limit && has_ordered),
        .observed = card_is_observed(card),
        .limited = card->limit,
        .yields = accounts_have_managed || has_ordered,
        .may_hold = card_may_hold(card),
        .library_waiting = card->rooms.rescues,
        .others_waiting = card->accounts.others.let_go,
        .others_hold = card->accounts.others.job_reserves,
    };
}
