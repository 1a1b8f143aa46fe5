#include "shim/report/explain.h"

#include <pthread.h>
#include <stdatomic.h>

#include "shim/base/clock.h"
#include "shim/base/guard.h"
#include "shim/base/signals.h"
#include "shim/report/told.h"

/* One failure of each kind can wait. They are told in this order. */
enum kind { WITHHELD, REFUSAL, CONTEXT, QUERY, CONVOLUTION, KIND_COUNT };

#define BIT(kind) (1U << (kind))

/* Guards `slots`, and the setting of bits below. Never held across the loader, NVML or a write. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct slot {
    struct facts facts;
    uint64_t count;    /* of the failures since the last success */
    uint64_t since_ms; /* of the first of them */
    uint64_t serial;
} slots[KIND_COUNT];

/* Which slots are in use; a success clears its bit without the lock. And which of those cannot be
 * judged before exit. */
static atomic_uint waiting, left_to_exit;

static void start_afresh(void)
{
    pthread_mutex_init(&lock, NULL);
    told_forget();
    waiting = 0;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}

static struct guard enter(void)
{
    struct guard guard = guard_enter();
    static struct once once = ONCE_INIT;
    once_run(&once, watch_forks);
    return guard;
}

static void forget(unsigned kinds)
{
    if (atomic_load_explicit(&waiting, memory_order_relaxed) & kinds)
        waiting &= ~kinds;
}

static struct facts facts_of(const struct failure *failure, const struct convolution *descriptors)
{
    struct facts facts = {.failure = *failure, .described = descriptors != NULL};
    if (descriptors)
        facts.descriptors = *descriptors;
    if (facts.failure.card.ms == 0)
        facts.failure.card.ms = clock_ms();
    return facts;
}

/* ---- Telling ---- */

/* NVML and Python are slow, so each is asked only when its answer can change the message. */
static void tell(struct facts *facts, uint64_t count, bool may_load)
{
    struct diagnosis guess = diagnosis_of(facts);
    if (guess.memory && facts->failure.ask_caches)
        facts->failure.ask_caches(&facts->failure.card);
    if (may_load && (guess.cause != CAUSE_NOT_MEMORY || guess.reason == REASON_EXCLUSIVE ||
                     guess.reason == REASON_PROHIBITED))
        facts->neighbours = nvml_neighbours(&facts->failure.card);
    told_add(facts, count);
}

static void explain_now(const struct failure *failure, const struct convolution *descriptors)
{
    struct guard guard = enter();
    forget(BIT(WITHHELD) | BIT(REFUSAL)); /* the job went on from those, as far as this */
    struct facts facts = facts_of(failure, descriptors);
    if (!told_already(&facts, 1)) {
        evidence_gather(&facts.evidence, failure);
        tell(&facts, 1, true);
    }
    guard_leave(guard);
}

void explain_failure(const struct failure *failure)
{
    explain_now(failure, NULL);
}

/* ---- Waiting ---- */

/* A search for an algorithm can fail often in a healthy job: look at the same library only once. */
static bool reuse_evidence(enum kind kind, struct facts *facts)
{
    pthread_mutex_lock(&lock);
    const struct facts *last = &slots[kind].facts;
    bool same = facts->failure.code && last->failure.code == facts->failure.code &&
                last->failure.card.preallocation.code == facts->failure.card.preallocation.code;
    if (same)
        facts->evidence = last->evidence;
    pthread_mutex_unlock(&lock);
    return same;
}

static bool is_unsupported(const struct failure *failure)
{
    return diagnosis_status(failure).kind == STATUS_UNSUPPORTED;
}

/* The evidence is gathered now, because by exit the library may have shut down or been closed. */
static void remember(enum kind kind, const struct failure *failure,
                     const struct convolution *descriptors)
{
    if (failure->forked) { /* from which there is no recovery */
        explain_now(failure, descriptors);
        return;
    }
    struct guard guard = enter();
    struct facts facts = facts_of(failure, descriptors);
    if (!reuse_evidence(kind, &facts))
        evidence_gather(&facts.evidence, failure);

    pthread_mutex_lock(&lock);
    struct slot *slot = &slots[kind];
    bool first = !(waiting & BIT(kind)) || failure->refused;
    if (first || left_to_exit & BIT(kind))
        slot->since_ms = clock_ms();
    slot->count = first ? 1 : slot->count + 1;
    /* The last algorithm tried is often one that never applied: the earlier failure says more. */
    if (first || !is_unsupported(failure))
        slot->facts = facts;
    slot->serial++;
    left_to_exit &= ~BIT(kind);
    waiting |= BIT(kind);
    pthread_mutex_unlock(&lock);
    guard_leave(guard);
}

void explain_convolution_failed(const struct failure *failure)
{
    remember(CONVOLUTION, failure, NULL);
    forget(BIT(QUERY));
}

void explain_query_failed(const struct failure *failure, const struct convolution *descriptors)
{
    if (is_unsupported(failure))
        return; /* that is the answer to the question, not a failure */
    struct text unused = TEXT_ON_STACK(1);
    enum convolution_rule rule =
        descriptors ? convolution_check(descriptors, &unused) : RULE_UNKNOWN;
    if (rule != RULE_NONE && rule != RULE_UNKNOWN)
        explain_now(failure, descriptors);
    else if (!(waiting & BIT(CONVOLUTION))) /* which says more */
        remember(QUERY, failure, descriptors);
}

bool explain_is_bad_param(int cudnn_status)
{
    return status_of_library(LIBRARY_CUDNN, cudnn_status).kind == STATUS_BAD_PARAM;
}

void explain_context_failed(const struct failure *failure)
{
    remember(CONTEXT, failure, NULL);
}

void explain_refusal(const struct failure *failure)
{
    forget(BIT(REFUSAL));
    remember(recovery_is_owed_a_word(&failure->card) ? WITHHELD : REFUSAL, failure, NULL);
}

void explain_convolution_succeeded(void)
{
    forget(BIT(QUERY) | BIT(CONVOLUTION));
}

void explain_query_succeeded(void)
{
    forget(BIT(QUERY));
}

void explain_context_succeeded(void)
{
    forget(BIT(CONTEXT));
}

/* ---- Reviewing ---- */

/* Needs the lock. */
static enum outcome judge(const struct slot *slot, const struct progress *now)
{
    const struct failure *failure = &slot->facts.failure;
    if (failure->refused) {
        /* A convolution that is failing is the better reason, and its advice may be the opposite.
         */
        enum outcome outcome = recovery_from_refusal(&failure->card, now);
        bool superseded = waiting & ~left_to_exit & BIT(CONVOLUTION) &&
                          !is_unsupported(&slots[CONVOLUTION].facts.failure);
        return outcome == OUTCOME_FAILED && superseded ? OUTCOME_RECOVERED : outcome;
    }
    /* A framework that cuDNN cannot serve falls back on kernels of its own, and all is well. */
    if (is_unsupported(failure) && !(now->exiting && now->exit_status))
        return now->exiting ? OUTCOME_RECOVERED : OUTCOME_AT_EXIT;
    bool is_over = now->exiting || now->given_up || now->ms >= slot->since_ms + RECOVERY_MS;
    return is_over ? OUTCOME_FAILED : OUTCOME_OPEN;
}

static bool review(enum kind kind, const struct progress *now, bool may_load)
{
    pthread_mutex_lock(&lock);
    struct slot slot = slots[kind];
    /* The figures of `now` say nothing of a failure that came after them. */
    bool judged = waiting & BIT(kind) && (now->exiting || slot.facts.failure.card.ms < now->ms);
    enum outcome outcome = judged ? judge(&slot, now) : OUTCOME_OPEN;
    if (outcome == OUTCOME_RECOVERED)
        forget(BIT(kind));
    if (outcome == OUTCOME_AT_EXIT)
        left_to_exit |= BIT(kind);
    pthread_mutex_unlock(&lock);
    if (outcome != OUTCOME_FAILED)
        return false;

    if (now->exiting)
        slot.facts.failure.ask_caches = NULL;
    /* It waits until it has been told, so that an exit in the meantime tells it. */
    if (!told_already(&slot.facts, slot.count))
        tell(&slot.facts, slot.count, may_load);
    pthread_mutex_lock(&lock);
    if (slots[kind].serial == slot.serial)
        forget(BIT(kind));
    pthread_mutex_unlock(&lock);
    return true;
}

static bool review_all(const struct progress *now, bool may_load)
{
    struct guard guard = enter();
    bool told = false;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        told |= waiting & BIT(kind) && review(kind, now, may_load);
    guard_leave(guard);
    return told;
}

bool explain_review(const struct progress *now)
{
    return review_all(now, true);
}

bool explain_is_waiting(void)
{
    return waiting & ~left_to_exit;
}

void explain_exit(const struct progress *now)
{
    review_all(now, !signals_may_have_interrupted());
    if (now->exit_status != 0)
        told_exit_status(now->exit_status);
}

void explain_each(void (*visit)(const struct explanation *, void *), void *context)
{
    struct guard guard = enter();
    told_each(visit, context);
    pthread_mutex_lock(&lock);
    /* Refusals are too ordinary to be worth a place before they have been judged. */
    for (enum kind kind = CONTEXT; kind < KIND_COUNT; kind++) {
        if (waiting & BIT(kind)) {
            struct explanation explanation;
            message_of_failure(&explanation, &slots[kind].facts);
            explanation.count = slots[kind].count;
            explanation.provisional = true;
            visit(&explanation, context);
        }
    }
    pthread_mutex_unlock(&lock);
    guard_leave(guard);
}
