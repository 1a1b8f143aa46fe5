#include "shim/policy/admit.h"

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/policy/context.h"
#include "shim/policy/settle.h"

static CUresult attempt(struct card *card, struct allocation *allocation)
{
    return card_charge(card, allocation->bytes) ? allocation->attempt(allocation)
                                                : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Whether the process has memory that the driver would take back to meet a request. */
static bool has_yielding_memory(const struct card *card)
{
    return process.has_managed || card->ordered.count;
}

/* Whether the request might be granted or lent without the arena, and is not offered with it. */
static bool arena_is_in_the_way(const struct card *card, struct ask ask)
{
    size_t unused = card_usage(card).slab_free;
    if (!unused || ask.bytes <= budget_offer(&card->budget))
        return false;
    struct budget without = card->budget;
    budget_update(&without, without.spare + unused, minus(without.live, unused));
    return has_yielding_memory(card) || budget_judge(&without, ask) != VERDICT_REFUSE;
}

/* Gives back all that is kept only for speed, and waits until the driver has it. */
static void clear_out(struct card *card, struct ask ask)
{
    size_t offer = budget_offer(&card->budget);
    /* An empty arena goes too, but only if that would help: it cannot be had back. */
    bool changed =
        settle_evict(card, arena_is_in_the_way(card, ask) ? POOL_EVICT_EMPTY : POOL_EVICT_IDLE);
    changed |= card->trimming > 0;
    card_await(card, &card->trimming);
    /* The driver trims its pools when the card is full, but it knows nothing of the limit. */
    if (card->limit && card->ordered.count && ask.bytes > offer && !process.captures) {
        ordered_trim(&card->ordered);
        changed = true;
    }
    if (changed)
        card_measure(card);
}

/* Whether the driver might meet a request that the budget cannot, and leave the reserve whole. A
 * neighbour's managed memory yields too, unseen, so no refusal is final until the driver's. */
static bool driver_may_have_more(const struct card *card)
{
    if (card->others.let_go)
        return false;
    bool final = !card->budget.terms.retries || card->budget.lending;
    return card->budget.owed == 0 ||
           ((has_yielding_memory(card) || final) && settle_may_hold(card));
}

static CUresult let_driver_answer(struct context *current, struct allocation *allocation)
{
    struct card *card = current->card;
    /* What is free cannot meet a larger request, and holding it might only trip a neighbour. */
    if (has_yielding_memory(card) || allocation->bytes <= card->free)
        reserve_grow(current, card->budget.owed);
    if (card->reserve.held < whole_grains(card->budget.owed) && allocation->bytes <= card->free)
        return CUDA_ERROR_OUT_OF_MEMORY;
    return attempt(card, allocation);
}

static void note_loan(struct card *card, const struct allocation *allocation)
{
    size_t lent = allocation->bytes - budget_offer(&card->budget);
    /* What else the reserve lacks went to libraries. */
    size_t earlier = min(card->lent, minus(card->budget.size, card->budget.owed));
    card->lent = max(card->lent, earlier + lent);
    card_event(card, EVENT_LOAN, allocation->origin.call, lent);
    log_info("GPU %d: lent %s of the reserve", card->device, size_format(lent).text);
}

static void note_refusal(struct card *card, const struct allocation *allocation, struct ask ask)
{
    size_t offer = budget_offer(&card->budget);
    /* What no card of this size could hold is a probe or a mistake, and its repeat is no retry. */
    if (ask.bytes <= card->total)
        budget_refused(&card->budget, ask);
    card->refusal = (struct refusal){.bytes = ask.asked,
                                     .ms = ask.now_ms,
                                     .offer = offer,
                                     .kept = card->budget.spare - offer,
                                     .live = card_usage(card).live};
    card_event(card, EVENT_REFUSAL, allocation->origin.call, ask.asked);
}

/* With `all_out`, the driver has refused what it reported free: let go of the whole reserve. */
static CUresult judge_and_attempt(struct context *current, struct allocation *allocation,
                                  struct ask ask, bool all_out, enum verdict *verdict)
{
    struct card *card = current->card;
    struct budget *budget = &card->budget;
    if (all_out || ask.bytes > budget_offer(budget) ||
        budget_is_tight(budget, card_room(card), ask.bytes))
        clear_out(card, ask);

    *verdict = budget_judge(budget, ask);
    if (*verdict != VERDICT_REFUSE) {
        allocation->keep = budget_to_keep(budget, card->reserve.held, ask.bytes);
        /* A constructor in flight may have counted on the free memory that this takes. */
        all_out |=
            card->rooms && budget_is_tight(budget, card_room(card), ask.bytes + budget->owed);
        reserve_shrink(card, all_out ? 0 : allocation->keep);
        *verdict = budget_judge(budget, ask); /* that may have unlocked */
    }
    if (*verdict == VERDICT_REFUSE)
        return driver_may_have_more(card) ? let_driver_answer(current, allocation)
                                          : CUDA_ERROR_OUT_OF_MEMORY;
    CUresult status = attempt(card, allocation);
    if (status == CUDA_SUCCESS && *verdict == VERDICT_LEND)
        note_loan(card, allocation);
    return status;
}

CUresult admit(struct context *current, struct allocation *allocation)
{
    struct card *card = current->card;
    allocation->keep = card->reserve.held;
    if (card_measure(card) != CUDA_SUCCESS)
        return allocation->attempt(allocation);
    card_start(card);

    struct ask ask = {allocation->asked, allocation->bytes, clock_ms(), process.captures > 0};
    enum verdict verdict = VERDICT_REFUSE;
    /* The driver has its own answers to absurd sizes. */
    CUresult status = ask.bytes > card->total && !card->spills
                          ? allocation->attempt(allocation)
                          : judge_and_attempt(current, allocation, ask, false, &verdict);
    if (status == CUDA_ERROR_OUT_OF_MEMORY && verdict != VERDICT_REFUSE &&
        card_measure(card) == CUDA_SUCCESS)
        status = judge_and_attempt(current, allocation, ask, true, &verdict);

    if (status == CUDA_SUCCESS) {
        card->has_allocated = true;
        card->counters[COUNTER_MISSES]++;
        if (ask.asked == card->refusal.bytes)
            card->refusal = (struct refusal){0};
    } else if (status == CUDA_ERROR_OUT_OF_MEMORY && !allocation->optional) {
        note_refusal(card, allocation, ask);
    }
    return status;
}

void admit_done(struct context *current, const struct allocation *allocation)
{
    struct card *card = current->card;
    if (card_measure(card) == CUDA_SUCCESS)
        settle_at(current, allocation->keep);
    else
        card_publish(card);
}
