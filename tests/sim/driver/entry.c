#include "tests/sim/driver/entry.h"

#include "tests/sim/driver/context.h"
#include "tests/sim/driver/work.h"

#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

_Atomic enum phase phase;
struct totals totals;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(struct thread *) threads;
static _Thread_local struct thread *self __attribute__((tls_model("initial-exec")));
static pthread_key_t thread_key;

/* The order to fail calls: let `skip` of the matching ones pass, then fail `left`. */
static struct {
    bool matches[ENTRY_COUNT];
    uint64_t skip;
    _Atomic uint64_t left;
    CUresult status;
} failing;

void sim_lock(void)
{
    pthread_mutex_lock(&lock);
}

void sim_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

void *sim_alloc(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        sim_die("the host is out of memory");
    return memory;
}

void sim_violation(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    totals.violations++;
    dprintf(STDERR_FILENO, "cusim: violation: %s\n", text);
}

static void select_entries(const char *name, bool matches[ENTRY_COUNT])
{
    bool found = false;
    for (enum entry entry = ENTRY_NONE + 1; entry < ENTRY_COUNT; entry++)
        found |= matches[entry] = !name || entry_is_named(entry, name);
    if (!found)
        sim_die("there is no entry point named %s", name);
}

static void order_failure(const char *name, uint64_t nth, uint64_t count, CUresult status)
{
    sim_lock();
    select_entries(name, failing.matches);
    failing.skip = nth ? nth - 1 : 0;
    failing.left = count;
    failing.status = status;
    sim_unlock();
}

static void read_failure(const char *text)
{
    char name[64];
    size_t length = strcspn(text, ":");
    snprintf(name, sizeof name, "%.*s", (int)length, text);
    uint64_t numbers[] = {0, 1, CUDA_ERROR_OUT_OF_MEMORY};
    char *rest = (char *)text + length;
    for (int i = 0; i < 3 && *rest == ':'; i++)
        numbers[i] = strtoull(rest + 1, &rest, 10);
    if (*rest || !numbers[0])
        sim_die("CUSIM_FAIL=%s is not NAME:N[:COUNT[:STATUS]]", text);
    order_failure(strcmp(name, "*") ? name : NULL, numbers[0], numbers[1], (CUresult)numbers[2]);
}

static CUresult injected_failure(enum entry entry)
{
    CUresult status = CUDA_SUCCESS;
    sim_lock();
    if (failing.left && failing.matches[entry] && failing.skip-- == 0) {
        failing.skip = 0;
        failing.left--;
        totals.injected++;
        status = failing.status;
    }
    sim_unlock();
    return status;
}

/* There is no handler before the fork: taking the lock there would hide or invent lock orders. */
static void after_fork_in_child(void)
{
    if (phase != PHASE_NEW)
        phase = PHASE_FORKED;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    totals = (struct totals){0};
    for (struct thread *thread = threads; thread; thread = thread->next)
        for (enum entry entry = 0; entry < ENTRY_COUNT; entry++)
            thread->calls[entry] = 0;
}

static void thread_end(void *thread)
{
    context_leave_all(thread);
}

static void start(void)
{
    config_read();
    if (config.fail)
        read_failure(config.fail);
    pthread_key_create(&thread_key, thread_end);
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

__attribute__((noinline)) static void thread_begin(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    self = sim_alloc(sizeof *self);
    pthread_setspecific(thread_key, self);
    self->next = threads;
    while (!atomic_compare_exchange_weak(&threads, &self->next, self))
        continue;
}

struct thread *thread_self(void)
{
    if (!self)
        thread_begin();
    return self;
}

static CUresult not_ready(enum entry entry)
{
    if (phase == PHASE_FORKED)
        sim_violation("%s was called in a forked child", entry_points[entry].symbol);
    return phase == PHASE_SHUT_DOWN ? CUDA_ERROR_DEINITIALIZED : CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult admit(struct thread *thread, enum entry entry, enum needs needs)
{
    /* Only this thread writes its counts, so they need no locked instruction. */
    uint64_t calls = atomic_load_explicit(&thread->calls[entry], memory_order_relaxed);
    atomic_store_explicit(&thread->calls[entry], calls + 1, memory_order_relaxed);
    if (config.trace)
        dprintf(STDERR_FILENO, "cusim: %s\n", entry_points[entry].symbol);
    if (entry_points[entry].version > config.version)
        return CUDA_ERROR_NOT_SUPPORTED;
    if (failing.left)
        TRY(injected_failure(entry));
    return needs != NEEDS_NOTHING && phase != PHASE_READY ? not_ready(entry) : CUDA_SUCCESS;
}

struct call call_begin(enum entry entry, enum needs needs)
{
    struct thread *thread = thread_self();
    if (thread->form)
        entry = thread->form;
    else
        thread->per_thread = false;
    thread->form = ENTRY_NONE;

    struct call call = {.context = thread->depth ? thread->contexts[thread->depth - 1] : NULL};
    if (entry != ENTRY_NONE)
        call.status = admit(thread, entry, needs);
    else if (phase != PHASE_READY)
        call.status = CUDA_ERROR_NOT_INITIALIZED;
    if (call.status != CUDA_SUCCESS)
        return call;
    if ((needs & NEEDS_LOCK) == NEEDS_LOCK) {
        sim_lock();
        call.locked = true;
        work_advance();
    }
    if ((needs & NEEDS_CURRENT) == NEEDS_CURRENT)
        call.status = context_usable(call.context);
    return call;
}

void call_end(const struct call *call)
{
    if (call->locked)
        sim_unlock();
}

static uint64_t calls_of(enum entry entry)
{
    uint64_t sum = 0;
    for (const struct thread *thread = threads; thread; thread = thread->next)
        sum += thread->calls[entry];
    return sum;
}

uint64_t cusim_calls(const char *name)
{
    bool matches[ENTRY_COUNT];
    select_entries(name, matches);
    uint64_t sum = 0;
    for (enum entry entry = ENTRY_NONE + 1; entry < ENTRY_COUNT; entry++)
        sum += matches[entry] ? calls_of(entry) : 0;
    return sum;
}

void cusim_fail(const char *name, uint64_t nth, uint64_t count, CUresult status)
{
    thread_self(); /* reads CUSIM_FAIL now, so that it cannot replace this order later */
    order_failure(name, nth, count, status);
}

struct cusim_stats cusim_stats(void)
{
    return (struct cusim_stats){totals.violations, totals.injected, totals.refusals,
                                totals.contexts,   totals.waits,    totals.blocks};
}

__attribute__((destructor)) static void write_stats(void)
{
    if (!threads || !config.stats)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d.json", config.stats, (int)getpid());
    FILE *file = fopen(path, "we");
    if (!file)
        return;
    struct cusim_stats stats = cusim_stats();
    fprintf(file,
            "{\"violations\": %" PRIu64 ", \"injected\": %" PRIu64 ", \"refusals\": %" PRIu64
            ", \"contexts\": %" PRIu64 ", \"waits\": %" PRIu64 ", \"blocks\": %" PRIu64
            ", \"calls\": {",
            stats.violations, stats.injected, stats.refusals, stats.contexts, stats.waits,
            stats.blocks);
    const char *comma = "";
    for (enum entry entry = ENTRY_NONE + 1; entry < ENTRY_COUNT; entry++) {
        uint64_t calls = calls_of(entry);
        if (calls) {
            fprintf(file, "%s\"%s\": %" PRIu64, comma, entry_points[entry].symbol, calls);
            comma = ", ";
        }
    }
    fputs("}}\n", file);
    fclose(file);
}
