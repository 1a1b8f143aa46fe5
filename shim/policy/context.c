#include "shim/policy/context.h"

#include <stdlib.h>

/* Contexts are reported to cost 270 to 640 MiB, more on cards with more processors. */
#define ESTIMATE_MIN (320 * MiB)
#define ESTIMATE_MAX (640 * MiB)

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
        return NULL;
    }
    *context = (struct context){.card = card, .pool = pool, .counts = pool_counts(pool)};
    return *link = context;
}

static struct context *adopt(struct card *card, CUcontext handle, unsigned long long id)
{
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
    context->may_borrow = context->primary || !process.has_green_contexts;
    /* A green context is part of the primary one, and no hook sees it end. */
    context->estimate = context->may_borrow || !has_contexts(card) ? estimate(card, free) : 0;
    context->alive = true;
    pool_keep_idle(context->pool, false); /* until the card has been settled */
    return context;
}

struct context *context_enter_new(void)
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
    if (!card->started) {
        card_unlock(card);
        bool retries = process_has_retrying_allocator();
        card_lock(card);
        card->allocator_retries = retries;
    }
    struct context *context = adopt(card, handle, id);
    if (!context) {
        card_unlock(card);
        return NULL;
    }
    this_thread.context = context;
    this_thread.context_id = id;
    return context;
}

void context_forget(struct context *context)
{
    struct card *card = context->card;
    card_recount(card);
    size_t before = card_usage(card).all;
    pool_forget(context->pool);
    holdings_forget(&card->holdings, context);
    reserve_forget(&card->reserve, context);
    *context = (struct context){
        .card = card, .next = context->next, .pool = context->pool, .counts = context->counts};
    /* There may be no context left to measure in. */
    card->free = min(card->free + before - card_usage(card).all, card->total);

    if (!has_contexts(card)) {
        card->started = false;
        card->has_arena = false;
        card->has_allocated = false;
        card->claim = 0;
        card->ordered = (struct ordered){0}; /* the pools' handles may have ended too */
        reserve_shrink(card, 0);
        card_event(card, EVENT_RESET, NULL, 0);
    }
    card_publish(card);
}

static bool is_current(const struct context *context)
{
    unsigned long long id;
    return context_identify(&id) && id == context->id;
}

bool visit_context(struct visit *visit, struct context *context)
{
    if (!context->alive)
        return false;
    *visit = (struct visit){context, !is_current(context)};
    if (visit->pushed) {
        if (!context->may_borrow || context->card->ending ||
            driver.context_push(context->handle) != CUDA_SUCCESS)
            return false;
        if (!is_current(context)) {
            context_pop();
            return false;
        }
    }
    context->card->busy++;
    return true;
}

bool visit_card(struct visit *visit, struct card *card)
{
    for (struct context *context = card->contexts; context; context = context->next)
        if (context->alive && is_current(context))
            return visit_context(visit, context);
    for (struct context *context = card->contexts; context; context = context->next)
        if (visit_context(visit, context))
            return true;
    return false;
}

void visit_end(struct visit *visit)
{
    if (visit->pushed)
        context_pop();
    card_done(visit->context->card);
}

void context_release(struct context *context, struct pool_span span)
{
    struct card *card = context->card;
    card->trimming++;
    card->releasing += span.size;
    card_unlock(card);
    bool freed = DRIVER_INSISTS(driver.memory_free(span.address));
    card_lock(card);
    card->releasing -= span.size;
    if (--card->trimming == 0)
        pthread_cond_broadcast(&card->changed);
    if (freed)
        card_measure(card);
}
