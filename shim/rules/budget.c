#include "shim/rules/budget.h"

/* cuDNN's first handle with eager loading; and both first handles with a first convolution. */
#define RESERVE_MIN (256 * MiB)
#define RESERVE_MAX GiB

/* A context and a desktop. Beyond it the cause is a neighbour, who may leave; and jobs that each
 * take a fraction of total mean a fraction of the card. */
#define TAKEN_MAX GiB

size_t budget_default_reserve(size_t total)
{
    return max(RESERVE_MIN, min(total / 8, RESERVE_MAX));
}

void budget_start(struct budget *budget, struct budget_terms terms, size_t spare, size_t live)
{
    *budget = (struct budget){.terms = terms, .taken = minus(terms.total, spare + live)};
    budget_update(budget, spare, live);
    budget->first_size = budget->size;
}

void budget_update(struct budget *budget, size_t spare, size_t live)
{
    budget->spare = spare;
    budget->live = live;
    /* The peak of a cache says nothing of what the job needs. */
    budget->peak = budget->retries ? live : max(budget->peak, live);
    budget->size = min(budget->terms.wanted, (spare + live) / 2);
    /* Refill only from above the job's peak, so that it can always get back there. */
    size_t refill = min(budget->size, minus(spare + live, budget->peak));
    budget->owed = min(spare, max(budget->owed, refill));
}

void budget_meet(struct budget *budget, const struct treatment *caller)
{
    budget->retries |= caller->retries;
    if (caller->retries)
        budget->peak = budget->live;
    budget->takes_all |= caller->allowance == ALLOW_ALL;
}

void budget_inherit(struct budget *budget, const struct budget *before)
{
    size_t owed = before->owed + minus(budget->spare, before->spare);
    budget->owed = max(budget->owed, min(owed, min(budget->terms.wanted, budget->spare)));
}

void budget_note_peak(struct budget *budget, size_t live)
{
    budget->peak = max(budget->peak, live);
}

size_t budget_offer(const struct budget *budget)
{
    return max(budget->spare - budget->owed, min(budget->spare, budget->peak - budget->live));
}

static size_t half_the_reserve(const struct budget *budget)
{
    return whole_grains(budget->first_size / 2);
}

size_t budget_all_but_half(const struct budget *budget)
{
    return minus(budget->spare, half_the_reserve(budget));
}

size_t budget_shown_total(const struct budget *budget, const struct treatment *caller)
{
    size_t total = budget->terms.total;
    size_t share = (size_t)(caller->fraction * (double)total);
    if (budget->terms.total_mode == TOTAL_REAL ||
        (share && share + budget->first_size + budget->taken <= total))
        return total;
    if (caller->sees_half)
        return total - half_the_reserve(budget);
    size_t hidden = budget->taken;
    /* An allocator that retries grows on demand, and is not sized by total. */
    if (budget->terms.total_mode == TOTAL_AUTO)
        hidden = caller->retries ? 0 : min(hidden, min(total / 4, TAKEN_MAX));
    /* Never 0: jobs divide by it. */
    return max(whole_grains(minus(total, budget->first_size + hidden)), BUDGET_GRAIN);
}

size_t budget_shown_free(const struct budget *budget, const struct treatment *caller, size_t extra)
{
    size_t free = caller->sees_half ? budget_all_but_half(budget) + extra
                                    : whole_grains(budget_offer(budget) + extra);
    return min(free, budget_shown_total(budget, caller));
}

size_t budget_to_hold(const struct budget *budget)
{
    /* The driver has needs that no hook sees, so half is left free rather than held. A job that may
     * take everything must find as much free as it would without the shim, up to that half. */
    size_t unheld = budget->takes_all ? budget->size / 2 : budget->owed / 2;
    return min(budget->owed, minus(budget->spare, unheld));
}

size_t budget_to_keep(const struct budget *budget, size_t held, size_t bytes)
{
    struct budget after = *budget;
    budget_update(&after, minus(budget->spare, bytes), budget->live + bytes);
    /* Make up for the job's own growth and no more: the rest would go to a neighbour. */
    return min(held, min(after.owed, max(budget_to_hold(&after), minus(held, bytes))));
}

bool budget_is_tight(const struct budget *budget, size_t free, size_t bytes)
{
    return free < bytes + budget->owed / 2;
}

size_t budget_to_retake(const struct budget *budget, size_t free_before)
{
    return min(budget->owed, minus(budget->spare, min(free_before, budget->owed / 2)));
}
