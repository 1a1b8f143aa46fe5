#include "shim/requests/lifetime.h"

#include "shim/card/balance.h"
#include "shim/card/context.h"
#include "shim/card/drain.h"
#include "shim/requests/capture.h"
#include "shim/requests/finish.h"

/* The context with this handle, or with none the device's primary one. */
static struct ending begin(CUcontext handle, CUdevice device)
{
    struct ending ending = {.handle = handle, .captures = capture_mark()};
    for (struct card *card = cards_first(); card && !ending.context; card = card->next) {
        card_lock(card);
        for (struct context *context = card->contexts; context; context = context->next)
            if (handle ? context_is_named(context, handle)
                       : context->primary && card->device == device)
                ending = (struct ending){context, context->id, context->handle, ending.captures};
        card_unlock(card);
    }
    if (ending.context)
        gate_begin_ending(ending.context);
    return ending;
}

struct ending ending_of_context(CUcontext handle)
{
    return handle ? begin(handle, 0) : (struct ending){0};
}

struct ending ending_of_primary(CUdevice device)
{
    return begin(NULL, device);
}

bool ending_was_last_release(struct ending ending)
{
    unsigned flags;
    int active = 1;
    if (ending.context)
        (void)DRIVER_INSISTS(driver.primary_state(ending.context->card->device, &flags, &active));
    return !active;
}

bool ending_was_last_detach(struct ending ending)
{
    CUcontext current = ending.handle;
    if (ending.context)
        driver.context_current(&current);
    return current != ending.handle;
}

static void forget(struct context *context)
{
    /* Green contexts end with the primary one. If one was not green after all, its next call
     * registers it again. */
    if (context->primary)
        for (struct context *other = context->card->contexts; other; other = other->next)
            if (other->alive && other->green)
                context_forget(other);
    context_forget(context);
}

void ending_finish(struct ending ending, bool ended)
{
    if (ending.context) {
        struct card *card = ending.context->card;
        card_lock(card);
        gate_finish_ending(ending.context);
        bool forgotten = ended && ending.context->alive && ending.context->id == ending.id;
        if (forgotten)
            forget(ending.context);
        card_unlock(card);
        if (forgotten)
            card_rebalance(card, KEEP_AS_IS);
        request_finish(card);
    }
    if (ended && ending.handle)
        capture_context_gone(ending.captures, ending.handle);
}

void lifetime_peer_access(CUcontext peer)
{
    gate_close(CLOSED_PEERS);
    /* The shim may not have met the peer yet. If its card cannot be told, it may be any. */
    uint64_t cards = UINT64_MAX;
    CUdevice device;
    if (peer && !contexts_may_be_green && driver_ready() &&
        driver.context_push(peer) == CUDA_SUCCESS) {
        if (driver.context_device(&device) == CUDA_SUCCESS && device < CARDS_MAX)
            cards = UINT64_C(1) << device;
        context_pop();
    }
    struct context *context = context_current();
    if (context) {
        card_lock(context->card);
        context->peers |= cards;
        card_unlock(context->card);
    } else {
        gate_reasons |= CLOSED_UNKNOWN_PEERS;
    }
}

void lifetime_green_context(void)
{
    contexts_may_be_green = true;
    gate_close(CLOSED_PEERS);
}

void lifetime_collectives(void)
{
    gate_close(CLOSED_PEERS);
}
