#include "shim/card/context.h"

#include "shim/base/guard.h"
#include "shim/card/accounts.h"
#include "shim/card/history.h"
#include "shim/card/ordered.h"
#include "shim/card/reserve.h"
#include "shim/card/shortage.h"

#include <stdlib.h>
#include <string.h>

/* Contexts are reported to cost 270 to 640 MiB, more on cards with more processors. */
#define ESTIMATE_MIN (320 * MiB)
#define ESTIMATE_MAX (640 * MiB)

atomic_bool contexts_may_be_green;
_Thread_local struct context_guess context_guess __attribute__((tls_model("initial-exec")));

static size_t estimate(const struct card *card, size_t free)
{
    size_t usual = max(ESTIMATE_MIN, min(card->total / 128, ESTIMATE_MAX));
    return min(usual, minus(card->total, free));
}

static bool has_contexts(const struct card *card)
{
    for (const struct context *context = card->contexts; context; context = context->next)
        if (context->alive)
            return true;
    return false;
}

static bool is_primary(CUcontext handle, CUdevice device)
{
    unsigned flags;
    int active = 0;
    CUcontext primary;
    /* Retaining one that is not active would make it. */
    if (!DRIVER_INSISTS(driver.primary_state(device, &flags, &active)) || !active ||
        !DRIVER_INSISTS(driver.primary_retain(&primary, device)))
        return false;
    (void)DRIVER_INSISTS(driver.primary_release(device));
    return primary == handle;
}

static struct context *unused_context(struct card *card)
{
    struct context **link = &card->contexts;
    for (; *link; link = &(*link)->next)
        if (!(*link)->alive)
            return *link;
    struct context *context = calloc(1, sizeof *context);
    struct pool *pool = pool_create(card->limit ? card->limit : card->total);
    if (!context || !pool) {
        free(context);
        pool_destroy(pool);
        shortage_note();
        return NULL;
    }
    *context = (struct context){.card = card, .pool = pool, .counts = pool_counts(pool)};
    return *link = context;
}

bool context_is_named(struct context *context, CUcontext handle)
{
    if (context->handle == handle)
        card_await(context->card, &context->endings);
    return context->alive && context->handle == handle;
}

static struct context *adopt(struct card *card, CUcontext handle, unsigned long long id)
{
    /* Without ids, a context has nothing else to tell it from its successor. */
    if (!driver.context_id)
        for (struct context *context = card->contexts; context; context = context->next)
            if (context_is_named(context, handle))
                return context;
    for (struct context *context = card->contexts; context; context = context->next) {
        if (context->alive && context->id == id)
            return context;
        if (context->alive && context->handle == handle)
            context_forget(context); /* it was reset in a way that no hook saw */
    }
    size_t free;
    size_t total;
    if (driver.memory_info(&free, &total) != CUDA_SUCCESS)
        return NULL;
    struct context *context = unused_context(card);
    if (!context)
        return NULL;
    context->handle = handle;
    context->id = id;
    context->primary = is_primary(handle, card->device);
    context->green = !context->primary && contexts_may_be_green;
    /* A green context is part of the primary one, and no hook sees it end. */
    context->estimate = context->green && has_contexts(card) ? 0 : estimate(card, free);
    context->alive = true;
    pool_keep_idle(context->pool, false); /* until the card has been rebalanced */
    return context;
}

static struct context *find_current(void)
{
    unsigned long long id;
    CUcontext handle;
    CUdevice device;
    if (!driver_ready() || !context_identify(&id) ||
        driver.context_current(&handle) != CUDA_SUCCESS ||
        driver.context_device(&device) != CUDA_SUCCESS)
        return NULL;
    struct card *card = card_of(device);
    if (!card)
        return NULL;
    card_lock(card);
    struct context *context = adopt(card, handle, id);
    if (context)
        context_guess = (struct context_guess){context, id, context->generation};
    bool started = card->epoch.started;
    card_unlock(card);
    if (!started && settings_fix_reserve(&card->settings))
        card->retrying_is_loaded = retrying_allocator_is_loaded();
    return context;
}

struct context *context_find_current(void)
{
    struct guard guard = guard_enter();
    struct context *context = find_current();
    guard_leave(guard);
    return context;
}

static struct context *find_by_handle(CUcontext handle)
{
    struct context *found = NULL;
    for (struct card *card = cards_first(); card && !found; card = card->next) {
        card_lock(card);
        for (struct context *context = card->contexts; context; context = context->next)
            if (context_is_named(context, handle))
                found = context;
        card_unlock(card);
    }
    return found;
}

struct context *context_of_stream(CUstream stream, struct context *current)
{
    CUcontext handle;
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD ||
        !driver.stream_context || driver.stream_context(stream, &handle) != CUDA_SUCCESS)
        return current;
    struct context *context = find_by_handle(handle);
    /* The caller is using the stream, so its context is not ending. */
    if (!context && !contexts_may_be_green && driver.context_push(handle) == CUDA_SUCCESS) {
        context = context_find_current();
        context_pop();
    }
    return context ? context : current;
}

static void end_epoch(struct card *card)
{
    if (card->epoch.started)
        card->history.budget = card->epoch.budget;
    card->epoch = (struct epoch){0};
    card->accounts.claim = 0;
    ordered_suspend(card);
    reserve_release(card, 0);
    card_event(card, EVENT_RESET, NULL, 0);
}

void context_forget(struct context *context)
{
    struct card *card = context->card;
    card_recount(card);
    size_t before = card_usage(card).all;
    pool_forget(context->pool);
    holdings_forget(&card->holdings, context);
    reserve_forget(card, context);
    context->generation++;
    memset(&context->alive, 0, sizeof *context - offsetof(struct context, alive));
    /* There may be no context left to measure in. */
    card->accounts.free = min(card->accounts.free + before - card_usage(card).all, card->total);
    if (!has_contexts(card))
        end_epoch(card);
    card_publish(card);
}
