#include "shim/report/diagnosis.h"

#include "shim/base/size.h"

/* The most that a handle or a first kernel is known to need. With this much free, there was room.
 */
#define NEED_MAX (800 * MiB)

/* The most that a context is known to cost. Without NVML, only what is beyond it is a neighbour's.
 */
#define CONTEXT_MAX (640 * MiB)

/* On a small card those costs are smaller too: neither is taken to be above this part of it. */
enum { SMALL_CARD_PARTS = 4 };

/* A suggested reserve is a multiple of this, so that it is easy to type. */
#define RESERVE_STEP (64 * MiB)

struct status diagnosis_status(const struct failure *failure)
{
    return failure->driver_call ? status_of_driver(failure->status)
                                : status_of_library(failure->library, failure->status);
}

/* Enough for what the libraries have and for what failed, and at least twice what was too little.
 */
static uint64_t larger_reserve(const struct failure *failure)
{
    const struct snapshot *card = &failure->card;
    uint64_t whole = card->limit ? min(card->limit, card->total) : card->total;
    uint64_t allowed = whole / 2 / RESERVE_STEP * RESERVE_STEP;
    uint64_t known = snapshot_usage(card).libraries + min(failure->allocation_bytes, whole);
    uint64_t tried = max(card->size, card->wanted);
    uint64_t enough = max(known + min(NEED_MAX, whole / SMALL_CARD_PARTS), 2 * tried);
    uint64_t reserve = min((enough + RESERVE_STEP - 1) / RESERVE_STEP * RESERVE_STEP, allowed);
    return reserve > tried && reserve >= known ? reserve : 0;
}

static uint64_t held_by_others(const struct facts *facts)
{
    const struct snapshot *card = &facts->failure.card;
    if (card->total == 0)
        return facts->neighbours.bytes;
    uint64_t rest = snapshot_usage(card).rest;
    if (facts->neighbours.measured)
        return min(facts->neighbours.bytes, rest);
    return rest - min(rest, min(CONTEXT_MAX, card->total / SMALL_CARD_PARTS));
}

static bool points_elsewhere(const struct failure *failure, struct status status)
{
    return status.kind != STATUS_VAGUE || failure->forked || failure->sticky_status ||
           failure->driver_version == 0;
}

/* The card had room for the allocation, and the job's limit had not. */
static bool met_limit(const struct failure *failure)
{
    const struct snapshot *card = &failure->card;
    return card->limit && failure->allocation_bytes > card->limit_free &&
           failure->allocation_bytes <= card->free;
}

static enum cause cause_of(const struct facts *facts, const struct diagnosis *diagnosis)
{
    const struct failure *failure = &facts->failure;
    if (!diagnosis->certain) {
        if (points_elsewhere(failure, diagnosis->status))
            return CAUSE_NOT_MEMORY;
        if (diagnosis->total == 0)
            return CAUSE_UNKNOWN;
        if (diagnosis->room >= min(NEED_MAX, diagnosis->total / SMALL_CARD_PARTS))
            return CAUSE_NOT_MEMORY;
    }
    if (met_limit(failure))
        return CAUSE_OWN_MEMORY;
    if (failure->card.total == 0)
        return CAUSE_OTHER_PROCESSES; /* with no context, this one holds nothing */

    /* Others are to blame when they hold more than this process has and wants. */
    const struct snapshot *card = &failure->card;
    uint64_t own = card->live + snapshot_usage(card).libraries;
    bool could_fit = failure->allocation_bytes <= diagnosis->room + diagnosis->others;
    return diagnosis->others > own && could_fit ? CAUSE_OTHER_PROCESSES : CAUSE_OWN_MEMORY;
}

struct diagnosis diagnosis_of(const struct facts *facts)
{
    const struct failure *failure = &facts->failure;
    const struct snapshot *card = &failure->card;
    struct diagnosis diagnosis = {
        .status = diagnosis_status(failure),
        .total = card->total ? card->total : facts->neighbours.total,
        .room = card->total ? card->free : facts->neighbours.free,
        .others = held_by_others(facts),
    };
    if (met_limit(failure)) {
        diagnosis.total = card->limit;
        diagnosis.room = card->limit_free;
    }
    diagnosis.certain = failure->allocation_failed || diagnosis.status.kind == STATUS_NO_MEMORY;
    diagnosis.cause = cause_of(facts, &diagnosis);

    /* With little more free than the reserve, a library of unheard-of size cannot be ruled out. */
    bool only_reserve =
        diagnosis.room < 2 * card->size && !points_elsewhere(failure, diagnosis.status);
    /* No reserve keeps anything from those who were there before the budget started. */
    bool too_late = diagnosis.cause == CAUSE_OTHER_PROCESSES &&
                    (card->shown_total == 0 || diagnosis.others <= card->taken);
    if (!too_late && (diagnosis.cause != CAUSE_NOT_MEMORY || only_reserve))
        diagnosis.reserve = larger_reserve(failure);
    if (diagnosis.cause == CAUSE_OWN_MEMORY && diagnosis.others < max(card->size, RESERVE_STEP))
        diagnosis.others = 0;
    return diagnosis;
}

bool diagnosis_smaller_reserve(const struct refusal *refusal, uint64_t *reserve)
{
    uint64_t without_reserve = refusal->offer + refusal->kept;
    if (refusal->kept == 0 || refusal->bytes > without_reserve)
        return false;
    uint64_t left = min(without_reserve - refusal->bytes, refusal->kept - 1);
    *reserve = left / RESERVE_STEP * RESERVE_STEP;
    return true;
}
