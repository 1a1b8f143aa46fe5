#include "shim/rules/claims.h"

#include "shim/base/size.h"

static bool is_claiming(const struct notice *notice)
{
    return notice->claim_state == CLAIM_STARTING || notice->claim_state == CLAIM_GRANTED;
}

size_t claim_outstanding(const struct notices *notices, const struct notice *claim)
{
    size_t left = is_claiming(claim) ? claim->need : 0;
    /* Only the claimant's own user can say that a claim has been met. */
    for (size_t i = 0; left && i < notices->count; i++)
        if (notices->list[i].claim == claim->claim && notices->list[i].uid == claim->uid)
            left = minus(left, notices->list[i].taken);
    return left;
}

static bool is_own(const struct notice *notice, const struct notice *own)
{
    return notice->claim == own->claim && notice->uid == own->uid;
}

size_t claims_room(const struct notices *notices, const struct notice *own, size_t free)
{
    for (size_t i = 0; i < notices->count; i++)
        if (!is_own(&notices->list[i], own))
            free = minus(free, claim_outstanding(notices, &notices->list[i]));
    return free;
}

/* A shell starts several commands within one tick of the clock, with rising process ids. */
static bool came_before(const struct notice *one, const struct notice *other)
{
    if (one->ticket != other->ticket)
        return one->ticket < other->ticket;
    return one->pid != other->pid ? one->pid < other->pid : one->claim < other->claim;
}

size_t claims_ahead(const struct notices *notices, const struct notice *own, uint64_t now_ms)
{
    size_t ahead = 0;
    for (size_t i = 0; i < notices->count; i++) {
        const struct notice *other = &notices->list[i];
        bool queues = other->claim_state == CLAIM_QUEUED || other->claim_state == CLAIM_STARTING;
        ahead += queues && other->uid == own->uid && came_before(other, own) &&
                 minus(now_ms, other->renewed_ms) < CLAIM_STALE_MS;
    }
    return ahead;
}

bool claims_any(const struct notices *notices, const struct notice *own)
{
    for (size_t i = 0; i < notices->count; i++)
        if (!is_own(&notices->list[i], own) && is_claiming(&notices->list[i]))
            return true;
    return false;
}
