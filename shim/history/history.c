#include "shim/history/history.h"

#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "shim/base/clock.h"
#include "shim/base/errand.h"
#include "shim/base/log.h"
#include "shim/base/pages.h"
#include "shim/base/signals.h"
#include "shim/base/threads.h"
#include "shim/history/schedule.h"
#include "shim/history/store.h"

/* Guards `state`, and is never held across a write. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Mapped at the first update, so that other processes do not carry it. */
static struct state {
    pthread_cond_t changed;
    struct identity identity;
    struct record record, incoming;
    struct schedule schedule;
    uint64_t revision, attempted; /* of the record: the latest, and the latest whose write ended */
    bool has_thread;
    int error; /* of the first write that failed */
    bool complained;
    char content[RECORD_BYTES]; /* the thread's own */
} * state;

static uint64_t nanoseconds_since_1970(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* ---- The thread ---- */

static void write_once(void)
{
    uint64_t revision = state->revision;
    struct text content = text_over(state->content, sizeof state->content);
    record_write(&content, &state->identity, &state->record, nanoseconds_since_1970() / 1000000);
    schedule_begin(&state->schedule, clock_ms());

    pthread_mutex_unlock(&lock);
    int error =
        content.truncated ? EFBIG : store_save(settings()->history, &state->identity, &content);
    pthread_mutex_lock(&lock);

    schedule_end(&state->schedule, !error, clock_ms());
    state->attempted = revision;
    if (!state->error)
        state->error = error;
    pthread_cond_broadcast(&state->changed);
}

static void run(void *unused)
{
    (void)unused;
    errand_prepare_thread();
    pthread_mutex_lock(&lock);
    for (;;) {
        uint64_t due = schedule_due(&state->schedule);
        if (clock_ms() >= due)
            write_once();
        else
            clock_wait(&state->changed, &lock, due);
    }
}

/* ---- The job's side ---- */

static void start_afresh(void)
{
    pthread_mutex_init(&lock, NULL);
    state = NULL;
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh);
}

/* Containers may have one host name and one pid, but hardly one nanosecond too. */
static uint64_t new_id(uint64_t now_ns)
{
    const uint64_t words[] = {now_ns, (uint64_t)getpid()};
    uint64_t id = 0;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        id = (id ^ words[i]) * 0x9e3779b97f4a7c15; /* spreads the bits, and so fills each shard */
        id ^= id >> 32;
    }
    return id;
}

static void copy(char *field, size_t size, const char *name)
{
    struct text text = text_over(field, size);
    text_add(&text, name);
}

static void identify(struct identity *identity, const char *job)
{
    uint64_t now_ns = nanoseconds_since_1970();
    struct utsname system;
    identity->id = new_id(now_ns);
    identity->started_ms = now_ns / 1000000;
    identity->pid = getpid();
    identity->observed = settings()->observe;
    copy(identity->host, sizeof identity->host, uname(&system) == 0 ? system.nodename : "unknown");
    copy(identity->program, sizeof identity->program, program_invocation_short_name);
    copy(identity->job, sizeof identity->job, job);
}

static enum news news_in(const struct record *after, const struct record *before)
{
    if (before->exited || (!state->revision && !after->card_count && !after->failure_count))
        return NEWS_NONE;
    if (after->exited)
        return NEWS_EXIT;
    if (!state->revision || record_told(after) > record_told(before))
        return NEWS_URGENT;
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison,cert-*): record_fill() clears padding
    return memcmp(after, before, sizeof *after) != 0 ? NEWS_FIGURES : NEWS_NONE;
}

/* It takes malloc, which an exit from a signal handler may have interrupted for good. So exit never
 * calls it, and nobody keeps the lock meanwhile. */
static void start_thread(void)
{
    static struct routine routine = {"cuheadroom-hist", run, NULL};
    state->has_thread = true;
    pthread_mutex_unlock(&lock);
    bool started = thread_start(&routine);
    pthread_mutex_lock(&lock);
    state->has_thread = started;
}

static void announce(enum news news, const char *job)
{
    struct schedule *schedule = &state->schedule;
    if (!state->revision++) {
        identify(&state->identity, job);
        clock_condition_init(&state->changed);
        schedule->started_ms = clock_ms();
    }
    if (news > schedule->news)
        schedule->news = news;
    pthread_cond_broadcast(&state->changed);

    uint64_t revision = state->revision;
    if (!state->has_thread && news != NEWS_EXIT)
        start_thread();
    uint64_t deadline = state->has_thread ? schedule_deadline(schedule, news, clock_ms()) : 0;
    while (state->attempted < revision && clock_ms() < deadline)
        clock_wait(&state->changed, &lock, deadline);
}

/* Gives an error that the job has not heard of, or 0. */
static int update_locked(const struct report *report)
{
    record_fill(&state->incoming, report);
    enum news news = news_in(&state->incoming, &state->record);
    if (news != NEWS_NONE) {
        memcpy(&state->record, &state->incoming, sizeof state->record);
        announce(news, report->job);
    }
    int error = state->complained ? 0 : state->error;
    state->complained |= error != 0;
    return error;
}

static void complain(int error)
{
    struct text path = TEXT_ON_STACK(1024);
    text_add_printable(&path, settings()->history);
    char reason[128];
    log_warn("cannot write the history to %s: %s. CUHEADROOM_HISTORY should name a directory that "
             "exists and that you can write to. The job goes on.",
             path.data,
             error == ETIMEDOUT ? "It does not answer"
             : error == EPERM   ? "The directory with your uid there is another user's"
                                : strerror_r(error, reason, sizeof reason));
}

void history_update(const struct report *report)
{
    if (!history_wanted())
        return;
    struct guard guard = guard_enter();
    static struct once once = ONCE_INIT;
    once_run(&once, watch_forks);

    pthread_mutex_lock(&lock);
    if (!state)
        state = pages_take(sizeof *state);
    int error = state ? update_locked(report) : 0;
    pthread_mutex_unlock(&lock);
    if (error)
        complain(error);
    guard_leave(guard);
}
