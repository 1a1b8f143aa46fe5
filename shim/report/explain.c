#include "shim/report/explain.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "shim/base/clock.h"
#include "shim/base/guard.h"
#include "shim/base/log.h"
#include "shim/base/signals.h"
#include "shim/report/message.h"

/* A job with more kinds of failure than this has been told enough; the counters still count. */
enum { EXPLANATIONS_MAX = 16 };

enum waiting { NOTHING, QUERY, CONVOLUTION };

/* Guards `state`. Never held across the loader, NVML or a write. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    struct explanation told[EXPLANATIONS_MAX];
    size_t told_count;
    uint64_t last_failure_ms;

    struct facts remembered; /* the latest failed convolution or query */
    uint64_t remembered_count;
} state;

/* What `remembered` holds. A success clears it without the lock. */
static _Atomic enum waiting waiting;

static void start_afresh(void)
{
    pthread_mutex_init(&lock, NULL);
    state.told_count = 0;
    state.last_failure_ms = 0;
    state.remembered.failure.code = NULL;
    atomic_store(&waiting, NOTHING);
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}

static void lock_state(void)
{
    static struct once once = ONCE_INIT;
    once_run(&once, watch_forks);
    pthread_mutex_lock(&lock);
}

static bool is_memory(enum cause cause)
{
    return cause == CAUSE_OWN_MEMORY || cause == CAUSE_OTHER_PROCESSES;
}

/*
 * Counts a repeat, and returns whether nothing is left to say. This comes before NVML is asked, so
 * it cannot depend on whose memory it was. Needs the lock.
 */
static bool count_repeat(const struct failure *failure, bool memory, uint64_t count)
{
    if (failure->card.ms > state.last_failure_ms)
        state.last_failure_ms = failure->card.ms;
    for (struct explanation *told = state.told; told < state.told + state.told_count; told++) {
        if (told->call && strcmp(told->call, failure->call) == 0 &&
            told->status == failure->status && told->ordinal == failure->card.ordinal &&
            (is_memory(told->cause) == memory || failure->card.total == 0)) {
            told->count += count;
            return true;
        }
    }
    return state.told_count == EXPLANATIONS_MAX;
}

/* Prints an explanation, unless another thread got there first with the same failure. */
static void tell(const struct explanation *explanation, const struct failure *failure)
{
    lock_state();
    bool said = failure && count_repeat(failure, is_memory(explanation->cause), explanation->count);
    if (!said && state.told_count < EXPLANATIONS_MAX)
        state.told[state.told_count++] = *explanation;
    pthread_mutex_unlock(&lock);
    if (!said)
        log_warn("%s", explanation->message);
}

static bool is_repeat(const struct facts *facts, uint64_t count)
{
    bool memory = !facts->described && is_memory(diagnosis_of(facts).cause);
    lock_state();
    bool repeat = count_repeat(&facts->failure, memory, count);
    pthread_mutex_unlock(&lock);
    return repeat;
}

/* The facts have their evidence. NVML is asked only when its answer can change the message. */
static void explain(struct facts *facts, uint64_t count, bool may_load)
{
    if (may_load && !facts->described && diagnosis_of(facts).cause != CAUSE_NOT_MEMORY)
        facts->neighbours = nvml_neighbours(&facts->failure.card);
    struct explanation explanation;
    message_of_failure(&explanation, facts);
    explanation.count = count;
    tell(&explanation, &facts->failure);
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

static void explain_now(const struct failure *failure, const struct convolution *descriptors)
{
    struct guard guard = guard_enter();
    struct facts facts = facts_of(failure, descriptors);
    if (!is_repeat(&facts, 1)) {
        evidence_gather(&facts.evidence, failure->library, failure->code);
        explain(&facts, 1, true);
    }
    guard_leave(guard);
}

void explain_failure(const struct failure *failure)
{
    explain_now(failure, NULL);
}

/* A search for an algorithm can fail often in a healthy job: look at the same library only once. */
static bool reuse_evidence(struct facts *facts)
{
    lock_state();
    bool same = facts->failure.code && state.remembered.failure.code == facts->failure.code;
    if (same)
        facts->evidence = state.remembered.evidence;
    pthread_mutex_unlock(&lock);
    return same;
}

/* The evidence is gathered now, because by exit cuDNN may have shut down or been closed. */
static void remember(enum waiting kind, const struct failure *failure,
                     const struct convolution *descriptors)
{
    struct guard guard = guard_enter();
    struct facts facts = facts_of(failure, descriptors);
    if (!reuse_evidence(&facts))
        evidence_gather(&facts.evidence, failure->library, failure->code);

    lock_state();
    enum waiting before = atomic_load(&waiting);
    if (before == NOTHING)
        state.remembered_count = 0;
    state.remembered_count++;
    /* The last algorithm tried is often one that never applied: the earlier failure says more. */
    bool says_less = kind < before ||
                     (before != NOTHING && diagnosis_status(failure).kind == STATUS_UNSUPPORTED);
    if (!says_less) {
        state.remembered = facts;
        atomic_store(&waiting, kind);
    }
    pthread_mutex_unlock(&lock);
    guard_leave(guard);
}

void explain_convolution_failed(const struct failure *failure)
{
    remember(CONVOLUTION, failure, NULL);
}

void explain_query_failed(const struct failure *failure, const struct convolution *descriptors)
{
    if (diagnosis_status(failure).kind == STATUS_UNSUPPORTED)
        return; /* that is the answer to the question, not a failure */
    struct text unused = TEXT_ON_STACK(1);
    enum convolution_rule rule =
        descriptors ? convolution_check(descriptors, &unused) : RULE_UNKNOWN;
    if (rule == RULE_NONE || rule == RULE_UNKNOWN)
        remember(QUERY, failure, descriptors);
    else
        explain_now(failure, descriptors);
}

bool explain_is_bad_param(int cudnn_status)
{
    return status_of_library(LIBRARY_CUDNN, cudnn_status).kind == STATUS_BAD_PARAM;
}

void explain_convolution_succeeded(void)
{
    if (atomic_load_explicit(&waiting, memory_order_relaxed) != NOTHING)
        atomic_store(&waiting, NOTHING);
}

void explain_query_succeeded(void)
{
    enum waiting expected = QUERY;
    if (atomic_load_explicit(&waiting, memory_order_relaxed) == QUERY)
        atomic_compare_exchange_strong(&waiting, &expected, NOTHING);
}

static void explain_remembered(int status)
{
    lock_state();
    bool remembered = atomic_exchange(&waiting, NOTHING) != NOTHING;
    struct facts facts = state.remembered;
    uint64_t count = state.remembered_count;
    pthread_mutex_unlock(&lock);
    if (!remembered)
        return;

    /* A framework that cuDNN cannot serve falls back on kernels of its own, and all is well. */
    if (status == 0 && diagnosis_status(&facts.failure).kind == STATUS_UNSUPPORTED)
        return;
    if (!is_repeat(&facts, count))
        explain(&facts, count, !signals_may_have_interrupted());
}

static void explain_refusal(int status, const struct snapshot *cards, size_t count)
{
    const struct snapshot *last = NULL;
    for (const struct snapshot *card = cards; card < cards + count; card++)
        if (card->refusal.bytes && (!last || card->refusal.ms > last->refusal.ms))
            last = card;

    /* A failure since then is the better reason for the exit, and has had its message. */
    lock_state();
    bool superseded = last && state.told_count > 0 && last->refusal.ms <= state.last_failure_ms;
    pthread_mutex_unlock(&lock);
    if (!last || superseded)
        return;

    struct explanation explanation;
    message_of_refusal(&explanation, last, status, clock_ms());
    tell(&explanation, NULL);
}

void explain_exit(int status, const struct snapshot *cards, size_t count)
{
    struct guard guard = guard_enter();
    explain_remembered(status);
    if (status != 0 && count > 0)
        explain_refusal(status, cards, count);
    guard_leave(guard);
}

void explain_each(void (*visit)(const struct explanation *, void *), void *context)
{
    lock_state();
    for (size_t i = 0; i < state.told_count; i++)
        visit(&state.told[i], context);
    if (atomic_load(&waiting) != NOTHING) {
        struct explanation explanation;
        message_of_failure(&explanation, &state.remembered);
        explanation.count = state.remembered_count;
        explanation.provisional = true;
        visit(&explanation, context);
    }
    pthread_mutex_unlock(&lock);
}
