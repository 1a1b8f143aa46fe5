#include "shim/rules/plan.h"

/* What the driver's stream-ordered pools grow by. */
#define POOL_GROWTH_STEP (32 * MiB)

static struct plan make_room(struct need need)
{
    return (struct plan){.action = ACTION_MAKE_ROOM, .need = need};
}

static struct plan just(enum action action, const struct request *request)
{
    return (struct plan){.action = action, .keep = request->held};
}

static bool is_untried(const struct request *request, unsigned sources)
{
    return sources & ~request->sources;
}

/* All but the neighbours, where it is the job's own limit that is in the way and no process of the
 * job has a reserve under it. */
static unsigned sources_worth_trying(const struct figures *figures, const struct request *request)
{
    size_t owed = request->library ? 0 : figures->budget->owed;
    bool card_has_room =
        figures->limited && figures->free + figures->held >= request->ask.bytes + owed;
    bool only_limit = card_has_room && !figures->others_hold && !figures->others_waiting;
    return only_limit ? SOURCES_ALL & ~SOURCE_NEIGHBOURS : SOURCES_ALL;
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
        struct plan plan = just(ACTION_CALL, request);
        plan.past_limit = request->constructing || completes_a_handle(figures, request);
        /* Not while another of the job's processes may be keeping the reserve that is to pay. */
        if (plan.past_limit && figures->limited && request->ask.bytes > figures->available &&
            figures->others_hold && is_untried(request, SOURCE_NEIGHBOURS))
            return make_room((struct need){.sources = SOURCES_OWN | SOURCE_NEIGHBOURS});
        return plan;
    }
    unsigned sources = sources_worth_trying(figures, request);
    if (request->ask.bytes > figures->capacity)
        sources = SOURCES_OWN;
    if (is_untried(request, sources))
        return make_room((struct need){.sources = sources});
    return just(ACTION_REFUSE, request);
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
    const struct budget *budget = figures->budget;
    size_t bytes = request->ask.bytes;
    size_t lent = minus(bytes, budget_offer(budget));
    size_t keep = budget_to_keep(budget, request->held, bytes);

    /* The driver does not promise all that it shows as free. And a constructor in flight may have
     * counted on the free memory that this takes. */
    bool all_of_it =
        request->failures || (figures->library_waiting &&
                              budget_is_tight(budget, figures->available, bytes + budget->owed));
    struct need need = {.sources = SOURCE_RESERVE, .held = all_of_it ? 0 : keep};
    if (figures->held > need.held && is_untried(request, SOURCE_RESERVE))
        return make_room(need);
    return (struct plan){.action = ACTION_CALL, .keep = keep, .lent = lent};
}

/* Whether a refusal would be the end of the request. */
static bool is_final(const struct figures *figures, const struct request *request)
{
    return request->ask.last_chance || !loan_expects_retry(figures->loan, &request->ask) ||
           figures->loan->state != LOAN_CLOSED || loan_is_retry(figures->loan, &request->ask);
}

/* Whether the driver might meet a request that the budget cannot, and leave the reserve whole. A
 * neighbour's managed memory yields too, unseen, so no refusal is final until the driver's. */
static bool driver_may_have_more(const struct figures *figures, const struct request *request)
{
    if (request->failures || figures->others_waiting)
        return false;
    return figures->budget->owed == 0 ||
           ((figures->yields || is_final(figures, request)) && figures->may_hold);
}

static struct plan plan_beyond_budget(const struct figures *figures, const struct request *request)
{
    if (!driver_may_have_more(figures, request))
        return just(ACTION_REFUSE, request);
    bool fits = request->ask.bytes <= figures->free;
    /* What is free cannot meet a larger request, and holding it might only trip a neighbour. */
    if (!request->has_held && (figures->yields || fits))
        return just(ACTION_HOLD, request);
    bool unguarded = fits && figures->held < whole_grains(figures->budget->owed);
    return just(unguarded ? ACTION_REFUSE : ACTION_CALL, request);
}

/* A caller that leaves a reserve can be asked for it in turn. One that does not spares the
 * processes that are still starting, until it must have the memory: the card then pays for one of
 * them. */
static enum reach reach_of(const struct figures *figures, const struct request *request)
{
    if (request->ask.caller.allowance != ALLOW_ALL && figures->budget->size)
        return REACH_ALL;
    return is_final(figures, request) ? REACH_ALL_BUT_ONE : REACH_SETTLED;
}

/* What another process has let go for its handle looks free to the driver. A caller that may take
 * everything gives that handle the time to be made first. */
static bool awaits_a_handle(const struct figures *figures, const struct request *request)
{
    return figures->others_waiting && request->ask.bytes > figures->budget->spare &&
           is_untried(request, SOURCE_NEIGHBOURS);
}

static struct plan plan_for_job(const struct figures *figures, const struct request *request)
{
    /* The driver has its own answers to absurd sizes, and after a sticky error. */
    if (!figures->budget || request->ask.bytes > figures->capacity)
        return just(request->failures ? ACTION_REFUSE : ACTION_CALL, request);

    if (figures->pool_can_give && is_untried(request, SOURCE_POOL) &&
        wants_idle_blocks(figures, request)) {
        struct need need = {
            .sources = SOURCE_POOL,
            .arena = arena_is_in_the_way(figures, &request->ask),
            /* The driver trims its pools when the card is full, but knows nothing of a limit. */
            .ordered = figures->limited && request->ask.bytes > budget_offer(figures->budget),
        };
        return make_room(need);
    }

    enum verdict verdict = loan_judge(figures->loan, figures->budget, &request->ask);
    if (verdict != VERDICT_GRANT && request->optional)
        return just(ACTION_REFUSE, request);
    if (verdict != VERDICT_REFUSE && request->failures < 2 && !awaits_a_handle(figures, request))
        return plan_grant(figures, request);

    /* Memory that yields is the process's own, so it goes before what is another's. */
    struct plan beyond = plan_beyond_budget(figures, request);
    if (figures->yields && beyond.action != ACTION_REFUSE)
        return beyond;
    unsigned sources = sources_worth_trying(figures, request) & ~SOURCES_OWN;
    if (!request->optional && is_untried(request, sources))
        return make_room((struct need){.sources = sources, .reach = reach_of(figures, request)});
    return beyond;
}

/* ---- Waiting ---- */

/* Whether the request would be met if other processes freed this much. */
static bool would_fit(const struct figures *figures, const struct request *request, size_t freed)
{
    if (request->library || !figures->budget)
        return request->ask.bytes <= figures->available + freed;
    struct budget then = *figures->budget;
    budget_update(&then, then.spare + freed, then.live);
    return request->ask.bytes <= then.spare &&
           loan_judge(figures->loan, &then, &request->ask) != VERDICT_REFUSE;
}

/* The fewest whole grains that they must free; or 0 if nothing that they do could help. */
static size_t shortfall(const struct figures *figures, const struct request *request)
{
    size_t in_reach = figures->limited ? figures->limit_free : min(figures->capacity, SIZE_LARGEST);
    size_t enough = minus(in_reach, figures->available) / BUDGET_GRAIN;
    if (!would_fit(figures, request, enough * BUDGET_GRAIN))
        return 0;
    for (size_t too_few = 0; too_few + 1 < enough;) {
        size_t middle = too_few + (enough - too_few) / 2;
        if (would_fit(figures, request, middle * BUDGET_GRAIN))
            enough = middle;
        else
            too_few = middle;
    }
    return enough * BUDGET_GRAIN;
}

struct plan plan_request(const struct figures *figures, const struct request *request)
{
    if (figures->observed)
        return just(request->failures || request->was_passed_on ? ACTION_REFUSE : ACTION_CALL,
                    request);
    struct plan plan =
        request->library ? plan_for_library(figures, request) : plan_for_job(figures, request);
    if (plan.action == ACTION_REFUSE && request->may_wait &&
        (plan.shortfall = shortfall(figures, request)))
        plan.action = ACTION_WAIT;
    return plan;
}

void plan_note_wait(struct request *request, bool goes_on)
{
    request->may_wait = goes_on;
    if (goes_on) {
        request->sources = request->failures = 0;
        request->has_held = false;
    }
}

void plan_note_failure(struct request *request)
{
    /* The job's request has so far had only what the budget thought was enough. */
    if (request->failures++ == 0 && !request->library)
        request->sources &= ~SOURCES_OWN;
}

void plan_note_room(struct request *request, unsigned tried, bool made)
{
    /* The job's request is planned afresh after any source but those that the budget counts on. */
    if (made && (request->library || tried & ~request->sources & ~SOURCES_OWN))
        request->failures = 0;
    request->sources |= tried;
}

bool plan_card_is_full(size_t available, size_t total)
{
    return available < max(PLAN_FIRST_COST_MAX, total / 4);
}

size_t plan_pool_growth(const struct figures *figures, size_t shortfall)
{
    if (figures->observed)
        return 0;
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
