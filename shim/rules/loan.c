#include "shim/rules/loan.h"

/* XLA's scratch buffers beside its pool are some KiB each, and few. */
#define SCRAP_MAX MiB
#define SCRAPS_PART 32 /* of the reserve */

bool loan_is_retry(const struct loan *loan, const struct ask *ask)
{
    for (const struct refused *r = loan->refused; r < loan->refused + LOAN_REFUSALS; r++) {
        /* Emptying a cache waits for the slowest rank, so no time is too long. */
        bool patient = r->emptying && r->thread == ask->thread;
        if (r->asked == ask->asked && (patient || ask->now_ms <= r->ms + LOAN_RETRY_MS))
            return true;
    }
    return false;
}

/* Later handles are small; the first ones are not. */
static size_t never_lent(const struct budget *budget)
{
    return budget->has_handle ? budget->size / 4 : budget->size / 2;
}

/* Handles can use up what a job left over after preallocating. It will not ask twice for its next
 * few KiB, and must not die of that beside a reserve that has done its work. */
static bool is_scrap(const struct loan *loan, const struct budget *budget, const struct ask *ask)
{
    return !loan_expects_retry(loan, ask) && budget->has_handle && ask->bytes <= SCRAP_MAX;
}

static size_t scraps_until(const struct loan *loan, const struct budget *budget)
{
    return loan->scraps_until ? loan->scraps_until : budget->live + budget->size / SCRAPS_PART;
}

static bool may_borrow(const struct loan *loan, const struct budget *budget, const struct ask *ask)
{
    if (budget->terms.lend_mode == LEND_NEVER)
        return false;
    if (budget->terms.lend_mode == LEND_ALWAYS || loan->state == LOAN_OPEN || ask->last_chance)
        return true;
    return loan_is_retry(loan, ask) ||
           (is_scrap(loan, budget, ask) && budget->live + ask->bytes <= scraps_until(loan, budget));
}

/* Where one caller has taken part of the reserve, the rest is not worth another's dying for. */
static bool is_overdrawn(const struct loan *loan, const struct budget *budget,
                         const struct ask *ask)
{
    return budget->takes_all && budget->owed < budget->size &&
           (!loan_expects_retry(loan, ask) || may_borrow(loan, budget, ask));
}

enum verdict loan_judge(const struct loan *loan, const struct budget *budget, const struct ask *ask)
{
    if (ask->bytes <= budget_offer(budget))
        return VERDICT_GRANT;
    if (ask->caller.allowance == ALLOW_ALL ||
        (ask->caller.allowance == ALLOW_ALL_BUT_HALF &&
         min(ask->asked, ask->bytes) <= budget_all_but_half(budget)))
        return VERDICT_LEND;
    if (is_overdrawn(loan, budget, ask) && ask->bytes <= budget->spare)
        return VERDICT_LEND;
    if (may_borrow(loan, budget, ask) && ask->bytes <= minus(budget->spare, never_lent(budget)))
        return VERDICT_LEND;
    return VERDICT_REFUSE;
}

/* Each thread has one place, so that only the last size that it was refused can be its retry. */
static struct refused *place_for(struct loan *loan, uintptr_t thread)
{
    struct refused *oldest = loan->refused;
    for (struct refused *r = loan->refused; r < loan->refused + LOAN_REFUSALS; r++) {
        if (r->thread == thread)
            return r;
        if (r->ms < oldest->ms)
            oldest = r;
    }
    return oldest;
}

void loan_record(struct loan *loan, struct budget *budget, const struct ask *ask, bool refused)
{
    size_t offer = budget_offer(budget);
    if (ask->bytes <= offer) {
        /* The card has room again, so the next scraps are counted afresh. */
        if (offer > budget->size / SCRAPS_PART + minus(budget->peak, budget->live))
            loan->scraps_until = 0;
    } else if (loan_is_retry(loan, ask)) {
        budget->retries = true;
        loan->has_seen_retry |= !ask->caller.retries;
        loan->state = LOAN_OPEN;
    } else if (is_scrap(loan, budget, ask)) {
        loan->scraps_until = scraps_until(loan, budget);
    }

    struct refused *last = place_for(loan, ask->thread);
    if (refused) {
        *last =
            (struct refused){ask->asked, ask->now_ms, ask->thread, loan_expects_retry(loan, ask)};
        /* Otherwise a hopeless retry would leave the reserve open to a cache that grows on. */
        loan->state = LOAN_CLOSED;
    } else if (last->emptying && last->thread == ask->thread) {
        last->ms = ask->now_ms;
        last->emptying = false;
    }
}
