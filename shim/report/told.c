#include "shim/report/told.h"

#include <pthread.h>
#include <string.h>

#include "shim/base/log.h"

/* A job with more kinds of failure than this has been told enough; the counters still count. */
enum { EXPLANATIONS_MAX = 16 };

/* Guards the list. Never held across the loader, NVML or a write. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct entry {
    struct explanation explanation;
    enum reason guess;
} entries[EXPLANATIONS_MAX];
static size_t entry_count;

/* Repeats are known before NVML is asked, so they are known by what can be said without it. */
static struct diagnosis guess_at(const struct facts *facts)
{
    struct facts alone = *facts;
    alone.neighbours = (struct neighbours){0};
    return diagnosis_of(&alone);
}

static bool is_repeat(const struct entry *entry, const struct failure *failure,
                      const struct diagnosis *guess)
{
    const struct explanation *told = &entry->explanation;
    if (guess->reason == REASON_FORK)
        return told->reason == REASON_FORK; /* every call fails for it */
    if (told->ordinal != failure->card.ordinal || failure->refused != !told->call)
        return false;
    if (failure->refused)
        return entry->guess == guess->reason;
    return strcmp(told->call, failure->call) == 0 && told->status == failure->status &&
           (told->memory == guess->memory || failure->card.total == 0);
}

/* Needs the lock. */
static bool count_repeat(const struct failure *failure, const struct diagnosis *guess,
                         uint64_t count)
{
    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (is_repeat(entry, failure, guess)) {
            entry->explanation.count += count;
            return true;
        }
    }
    return entry_count == EXPLANATIONS_MAX;
}

bool told_already(const struct facts *facts, uint64_t count)
{
    struct diagnosis guess = guess_at(facts);
    pthread_mutex_lock(&lock);
    bool repeat = count_repeat(&facts->failure, &guess, count);
    pthread_mutex_unlock(&lock);
    return repeat;
}

void told_add(const struct facts *facts, uint64_t count)
{
    struct diagnosis guess = guess_at(facts);
    struct entry entry = {.guess = guess.reason};
    message_of_failure(&entry.explanation, facts);
    entry.explanation.count = count;

    pthread_mutex_lock(&lock);
    bool repeat = count_repeat(&facts->failure, &guess, count);
    if (!repeat)
        entries[entry_count++] = entry;
    pthread_mutex_unlock(&lock);
    if (!repeat)
        log_warn("%s", entry.explanation.message);
}

void told_exit_status(int status)
{
    pthread_mutex_lock(&lock);
    for (struct entry *entry = entries; entry < entries + entry_count; entry++) {
        if (entry->explanation.cause == CAUSE_UNMET_REQUEST) {
            entry->explanation.cause = CAUSE_REFUSAL;
            entry->explanation.status = status;
        }
    }
    pthread_mutex_unlock(&lock);
}

void told_each(void (*visit)(const struct explanation *, void *), void *context)
{
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < entry_count; i++)
        visit(&entries[i].explanation, context);
    pthread_mutex_unlock(&lock);
}

void told_forget(void)
{
    pthread_mutex_init(&lock, NULL);
    entry_count = 0;
}
