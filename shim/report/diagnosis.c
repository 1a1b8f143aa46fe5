#include "shim/report/diagnosis.h"

#include "shim/report/trial.h"

#include <cuda.h>

/* The most that a context is known to cost. Without NVML, only what is beyond it is a neighbour's.
 */
#define CONTEXT_MAX (640 * MiB)

/* Less than this is a display server, or the driver's own. */
#define NEIGHBOUR_MIN (128 * MiB)

/* A framework that has its pool asks for more than this only when the pool is full. */
#define SCRATCH_MAX (64 * MiB)

enum { SMALL_CARD_PARTS = 4 }; /* on a small card, a context is taken to cost no more than this */

struct status diagnosis_status(const struct failure *failure)
{
    return failure->driver_call ? status_of_driver(failure->status)
                                : status_of_library(failure->library, failure->status);
}

/* ---- The figures ---- */

uint64_t diagnosis_held_by_others(const struct snapshot *card, const struct neighbours *neighbours)
{
    if (card->total == 0)
        return neighbours->bytes;
    uint64_t rest = snapshot_usage(card).rest;
    if (neighbours->measured)
        return min(neighbours->bytes, rest);
    return minus(rest, min(CONTEXT_MAX, card->total / SMALL_CARD_PARTS));
}

static uint64_t held_by_others(const struct facts *facts)
{
    const struct snapshot *card = &facts->failure.card;
    /* What a shim that came late has not seen may as well be the job's. */
    if (card->total && !facts->neighbours.measured && *facts->evidence.late_shim)
        return 0;
    return diagnosis_held_by_others(card, &facts->neighbours);
}

static uint64_t held_by_job(const struct snapshot *card)
{
    return card->live + snapshot_usage(card).libraries;
}

/* The card had room for the allocation, and the job's limit had not. */
static bool met_limit(const struct failure *failure)
{
    const struct snapshot *card = &failure->card;
    const struct refusal *refusal = &card->refusals.latest;
    uint64_t allowed = failure->refused ? refusal->offer + refusal->kept : card->limit_free;
    return card->limit && failure->allocation_bytes > allowed &&
           failure->allocation_bytes <= card->free + card->held &&
           (!failure->refused || refusal->withheld);
}

static void measure(struct diagnosis *diagnosis, const struct facts *facts)
{
    const struct failure *failure = &facts->failure;
    const struct snapshot *card = &failure->card;
    uint64_t held = failure->refused ? card->held : 0;
    uint64_t others = held_by_others(facts);
    diagnosis->others = others >= NEIGHBOUR_MIN || card->total == 0 ? others : 0;
    diagnosis->total = card->total ? card->total : facts->neighbours.total;
    diagnosis->room = card->total ? card->free + held : facts->neighbours.free;
    if (met_limit(failure)) {
        diagnosis->total = card->limit;
        diagnosis->room = card->limit_free + held;
    }
}

/* ---- Not memory ---- */

static bool is_barred(const struct failure *failure)
{
    return failure->compute_mode != CU_COMPUTEMODE_DEFAULT && !failure->allocation_failed;
}

static bool points_elsewhere(const struct failure *failure, struct status status)
{
    return status.kind != STATUS_VAGUE || failure->forked || failure->sticky_status ||
           failure->capturing || failure->driver_version == 0 || is_barred(failure);
}

static bool breaks_a_rule(const struct facts *facts)
{
    struct text unused = TEXT_ON_STACK(1);
    enum convolution_rule rule = convolution_check(&facts->descriptors, &unused);
    return rule != RULE_NONE && rule != RULE_UNKNOWN;
}

/* The surer evidence comes first. */
static enum reason other_reason(const struct facts *facts, struct status status)
{
    const struct failure *failure = &facts->failure;
    const struct evidence *evidence = &facts->evidence;
    if (facts->described && breaks_a_rule(facts))
        return REASON_DESCRIPTORS;
    if (failure->forked)
        return REASON_FORK;
    if (failure->sticky_status || status.kind == STATUS_FAULT)
        return REASON_FAULT;
    if (is_barred(failure))
        return failure->compute_mode == CU_COMPUTEMODE_PROHIBITED ? REASON_PROHIBITED
                                                                  : REASON_EXCLUSIVE;
    if (failure->driver_version > 0 &&
        evidence->cudnn_cuda_version / 1000 > (size_t)failure->driver_version / 1000)
        return REASON_OLD_DRIVER;
    if (*evidence->foreign_part || status.kind == STATUS_MISMATCH)
        return REASON_MISMATCH;
    if (facts->described)
        return REASON_DESCRIPTORS;
    if (failure->driver_version == 0)
        return REASON_NO_DRIVER;
    if (status.kind == STATUS_HOST_MEMORY)
        return REASON_HOST_MEMORY;
    if (status.kind != STATUS_VAGUE)
        return REASON_UNEXPLAINED;
    if (failure->capturing)
        return REASON_CAPTURE;
    return *evidence->cache ? REASON_KERNEL_CACHE : REASON_UNEXPLAINED;
}

static void judge_other(struct diagnosis *diagnosis, const struct facts *facts)
{
    const struct failure *failure = &facts->failure;
    bool vague = !points_elsewhere(failure, diagnosis->status);
    diagnosis->cause = vague && diagnosis->total == 0 ? CAUSE_UNKNOWN : CAUSE_NOT_MEMORY;
    diagnosis->reason = other_reason(facts, diagnosis->status);

    /* With little more free than the reserve, a library of unheard-of size cannot be ruled out. */
    bool guessed = diagnosis->reason == REASON_UNEXPLAINED ||
                   (diagnosis->reason == REASON_KERNEL_CACHE && !facts->evidence.cache_fault);
    if (vague && guessed && diagnosis->room < 2 * failure->card.size)
        diagnosis->remedy = remedy_for_library(failure);
    if (diagnosis->remedy.count)
        diagnosis->reason = REASON_UNEXPLAINED;
}

/* ---- Memory ---- */

static bool would_fit_alone(const struct diagnosis *diagnosis, const struct failure *failure)
{
    return failure->allocation_bytes <= diagnosis->room + diagnosis->others;
}

/* Others are to blame when they hold more than this process does, and what it lacks. */
static bool is_crowded_out(const struct diagnosis *diagnosis, const struct failure *failure)
{
    if (failure->card.total == 0)
        return true; /* with no context, this one holds nothing */
    return !met_limit(failure) && diagnosis->others > held_by_job(&failure->card) &&
           would_fit_alone(diagnosis, failure);
}

static bool was_preallocated(const struct facts *facts)
{
    const struct failure *failure = &facts->failure;
    return facts->evidence.preallocator &&
           failure->card.preallocation.bytes <= failure->card.live &&
           !(facts->evidence.failed_in_preallocator && failure->allocation_bytes > SCRATCH_MAX);
}

static enum reason withheld_by(const struct failure *failure)
{
    const struct refusal *refusal = &failure->card.refusals.latest;
    if (refusal->bytes <= refusal->offer + refusal->kept)
        return REASON_RESERVE;
    return met_limit(failure) ? REASON_LIMIT : REASON_ARENA;
}

/* It took its memory in many small steps, and never paused. */
static bool crept_up(const struct failure *failure)
{
    enum { STEPS_MIN = 16 };
    const struct snapshot *card = &failure->card;
    return card->counters[COUNTER_MISSES] >= STEPS_MIN && failure->refused &&
           failure->allocation_bytes <= card->live / STEPS_MIN &&
           !trend_is_level(&card->trend, card->ms);
}

/* Sets the reason, and the remedy of ours that goes with it. */
static void judge_memory(struct diagnosis *diagnosis, const struct facts *facts)
{
    const struct failure *failure = &facts->failure;
    const struct snapshot *card = &failure->card;
    const struct preallocator *preallocator = facts->evidence.preallocator;
    diagnosis->withheld = failure->refused && card->refusals.latest.withheld;
    if (diagnosis->withheld)
        diagnosis->remedy = remedy_for_withheld(card);

    bool is_bound = diagnosis->withheld && withheld_by(failure) != REASON_RESERVE;
    if (is_crowded_out(diagnosis, failure) && !is_bound) {
        diagnosis->reason = REASON_NEIGHBOURS;
        if (!failure->refused)
            diagnosis->remedy = remedy_beside_neighbours(failure, diagnosis->others);
    } else if (*facts->evidence.late_shim) {
        diagnosis->reason = REASON_LOADED_LATE;
        diagnosis->remedy = (struct remedy){0};
    } else if (was_preallocated(facts)) {
        diagnosis->reason = REASON_PREALLOCATION;
        diagnosis->remedy = remedy_of(preallocator->variable, preallocator->value);
    } else if (trend_is_rising(&card->trend, card->ms)) {
        diagnosis->reason = REASON_GROWTH;
    } else if (diagnosis->withheld) {
        diagnosis->reason = withheld_by(failure);
    } else if (!failure->refused && (diagnosis->remedy = remedy_for_library(failure)).count) {
        diagnosis->reason = REASON_FILLED_CARD;
    } else if (met_limit(failure)) {
        diagnosis->reason = REASON_LIMIT;
        diagnosis->remedy = remedy_of("CUHEADROOM_LIMIT", "100%");
    } else {
        bool shared = diagnosis->others && would_fit_alone(diagnosis, failure);
        diagnosis->reason = shared ? REASON_TOO_BIG_TO_SHARE : REASON_TOO_BIG;
        diagnosis->may_leak = !shared && crept_up(failure);
    }
}

static enum cause cause_of_shortage(const struct failure *failure, enum reason reason)
{
    if (failure->refused)
        return CAUSE_UNMET_REQUEST;
    if (reason == REASON_LOADED_LATE)
        return CAUSE_UNKNOWN;
    return reason == REASON_NEIGHBOURS ? CAUSE_OTHER_PROCESSES : CAUSE_OWN_MEMORY;
}

/* ---- Another card ---- */

static bool is_cured_by_moving(enum reason reason)
{
    return reason == REASON_NEIGHBOURS || reason == REASON_TOO_BIG_TO_SHARE ||
           reason == REASON_EXCLUSIVE || reason == REASON_PROHIBITED;
}

static void look_for_other_card(struct diagnosis *diagnosis, const struct facts *facts)
{
    const struct failure *failure = &facts->failure;
    const struct other_card *other = &facts->neighbours.roomiest;
    uint64_t need = held_by_job(&failure->card) + failure->allocation_bytes + CONTEXT_MAX +
                    max(failure->card.wanted, remedy_library_need(diagnosis->total));
    diagnosis->other_card = is_cured_by_moving(diagnosis->reason) && other->free >= need;
    if (diagnosis->other_card)
        diagnosis->remedy = remedy_of("CUDA_VISIBLE_DEVICES", other->uuid.text);
}

/* ---- A trial ---- */

static void judge_trial(struct diagnosis *diagnosis, const struct failure *failure)
{
    diagnosis->curable = diagnosis->memory && diagnosis->reason != REASON_LOADED_LATE &&
                         trial_would_cure(failure, diagnosis->others);
    if (!diagnosis->curable) {
        diagnosis->remedy = remedy_after_trial(diagnosis->remedy);
        return;
    }
    diagnosis->remedy = remedy_of("CUHEADROOM_OBSERVE", "0");
    diagnosis->other_card = false;
    if (diagnosis->reason == REASON_TOO_BIG && !failure->refused)
        diagnosis->reason = REASON_FILLED_CARD;
}

struct diagnosis diagnosis_of(const struct facts *facts)
{
    const struct failure *failure = &facts->failure;
    struct diagnosis diagnosis = {.status = diagnosis_status(failure)};
    measure(&diagnosis, facts);
    diagnosis.certain = failure->allocation_failed || diagnosis.status.kind == STATUS_NO_MEMORY;
    bool scarce = diagnosis.room < remedy_library_need(diagnosis.total) &&
                  !points_elsewhere(failure, diagnosis.status);
    diagnosis.memory = !facts->described && (diagnosis.certain || scarce);
    if (diagnosis.memory) {
        judge_memory(&diagnosis, facts);
        diagnosis.cause = cause_of_shortage(failure, diagnosis.reason);
    } else {
        judge_other(&diagnosis, facts);
    }
    look_for_other_card(&diagnosis, facts);
    if (failure->card.trial.observed)
        judge_trial(&diagnosis, failure);
    return diagnosis;
}
