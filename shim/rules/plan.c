#include "shim/rules/plan.h"

/* What the driver's stream-ordered pools grow by. */
#define POOL_GROWTH_STEP (32 * MiB)

static struct plan make_room(struct need need, size_t keep)
{
    return (struct plan){.action = ACTION_MAKE_ROOM, .need = need, .keep = keep};
}

static struct plan just(enum action action, const struct figures *figures)
{
    return (struct plan){.action = action, .keep = figures->held};
}

static bool is_untried(const struct request *request, unsigned sources)
{
    return sources & ~request->sources;
}

/* ---- A library's request ---- */

/* cuDNN and cuBLAS put off part of a handle's cost until its first use. A job's processes share one
 * reserve under a limit, so this one may have none left to pay with. */
static bool completes_a_handle(const struct figures *figures, const struct request *request)
{
    if (request->library != LIBRARY_CUDNN && request->library != LIBRARY_CUBLAS)
        return false;
    return figures->budget && !figures->held && !figures->idle &&
           request->ask.bytes <= minus(figures->budget->terms.wanted, figures->libraries);
}

/* It may have everything. Only the limit stands in the way, and not of a handle. */
static struct plan plan_for_library(const struct figures *figures, const struct request *request)
{
    if (request->failures == 0) {
        struct plan plan = just(ACTION_CALL, figures);
        plan.past_limit = request->constructing || completes_a_handle(figures, request);
        return plan;
    }
    if (is_untried(request, SOURCES_ALL))
        return make_room((struct need){.sources = SOURCES_ALL}, figures->held);
    return just(ACTION_REFUSE, figures);
}

/* ---- The job's request ---- */

static bool wants_idle_blocks(const struct figures *figures, const struct request *request)
{
    return request->failures || request->ask.bytes > budget_offer(figures->budget) ||
           budget_is_tight(figures->budget, figures->available, request->ask.bytes);
}

/* Whether the request is not offered with the arena, and might be granted or lent without it. */
static bool arena_is_in_the_way(const struct figures *figures, const struct ask *ask)
{
    size_t unused = figures->arena_unused;
    if (!unused || ask->bytes <= budget_offer(figures->budget))
        return false;
    struct budget without = *figures->budget;
    budget_update(&without, without.spare + unused, minus(without.live, unused));
    return figures->yields || loan_judge(figures->loan, &without, ask) != VERDICT_REFUSE;
}

/* The budget allows it: let go of as much of the reserve as is in its way, and call. */
static struct plan plan_grant(const struct figures *figures, const struct request *request)
{
    struct budget budget = *figures->budget;
    size_t bytes = request->ask.bytes;
    size_t lent = minus(bytes, budget_offer(&budget));
    budget.terms.retries |= lent && loan_is_retry(figures->loan, &request->ask);
    size_t keep = budget_to_keep(&budget, figures->held, bytes);

    /* The driver does not promise all that it shows as free. And a constructor in flight may have
     * counted on the free memory that this takes. */
    bool all_of_it =
        request->failures || (figures->library_waiting &&
                              budget_is_tight(&budget, figures->available, bytes + budget.owed));
    struct need need = {.sources = SOURCE_RESERVE, .held = all_of_it ? 0 : keep};
    if (figures->held > need.held && is_untried(request, SOURCE_RESERVE))
        return make_room(need, keep);
    return (struct plan){.action = ACTION_CALL, .keep = keep, .lent = lent};
}

/* Whether the driver might meet a request that the budget cannot, and leave the reserve whole. A
 * neighbour's managed memory yields too, unseen, so no refusal is final until the driver's. */
static bool driver_may_have_more(const struct figures *figures, const struct request *request)
{
    if (figures->others_waiting)
        return false;
    bool final = !figures->budget->terms.retries || figures->loan->state != LOAN_CLOSED ||
                 loan_is_retry(figures->loan, &request->ask);
    return figures->budget->owed == 0 || ((figures->yields || final) && figures->may_hold);
}

static struct plan plan_beyond_budget(const struct figures *figures, const struct request *request)
{
    if (!driver_may_have_more(figures, request))
        return just(ACTION_REFUSE, figures);
    bool would_fit = request->ask.bytes <= figures->free;
    /* What is free cannot meet a larger request, and holding it might only trip a neighbour. */
    if (!request->has_held && (figures->yields || would_fit))
        return just(ACTION_HOLD, figures);
    bool unguarded = would_fit && figures->held < whole_grains(figures->budget->owed);
    return just(unguarded ? ACTION_REFUSE : ACTION_CALL, figures);
}

static struct plan plan_for_job(const struct figures *figures, const struct request *request)
{
    /* The driver has its own answers to absurd sizes, and after a sticky error. */
    if (!figures->budget || request->ask.bytes > figures->capacity)
        return just(request->failures ? ACTION_REFUSE : ACTION_CALL, figures);

    if (figures->pool_can_give && is_untried(request, SOURCE_POOL) &&
        wants_idle_blocks(figures, request)) {
        struct need need = {
            .sources = SOURCE_POOL,
            .arena = arena_is_in_the_way(figures, &request->ask),
            /* The driver trims its pools when the card is full, but knows nothing of a limit. */
            .ordered = figures->limited && request->ask.bytes > budget_offer(figures->budget),
        };
        return make_room(need, figures->held);
    }

    enum verdict verdict = loan_judge(figures->loan, figures->budget, &request->ask);
    if (verdict != VERDICT_GRANT && request->optional)
        return just(ACTION_REFUSE, figures);
    if (verdict != VERDICT_REFUSE && request->failures < 2)
        return plan_grant(figures, request);
    if (verdict == VERDICT_REFUSE && request->failures == 0)
        return plan_beyond_budget(figures, request);
    return just(ACTION_REFUSE, figures);
}

struct plan plan_request(const struct figures *figures, const struct request *request)
{
    return request->library ? plan_for_library(figures, request) : plan_for_job(figures, request);
}

void plan_note_failure(struct request *request)
{
    /* The job's request has so far had only what the budget thought was enough. */
    if (request->failures++ == 0 && !request->library)
        request->sources &= ~SOURCES_OWN;
}

void plan_note_room(struct request *request, unsigned tried, bool made)
{
    request->sources |= tried;
    if (made && request->library)
        request->failures = 0;
}

size_t plan_pool_growth(const struct figures *figures, size_t shortfall)
{
    /* The driver's pool knows nothing of a limit, or of what was let go for another's handle. */
    if (figures->limited || figures->others_waiting) {
        size_t steps =
            (min(shortfall, figures->capacity) + POOL_GROWTH_STEP - 1) / POOL_GROWTH_STEP;
        return max(shortfall, steps * POOL_GROWTH_STEP);
    }
    /* It may grow freely while it can only grow up to the reserve. */
    bool guarded = figures->budget && figures->held >= whole_grains(figures->budget->owed);
    return guarded ? 0 : shortfall;
}
