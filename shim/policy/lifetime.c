#include "shim/policy/lifetime.h"

#include "shim/policy/capture.h"
#include "shim/policy/context.h"
#include "shim/policy/settle.h"

/* The context with this handle, or with none the device's primary one. */
static struct ending begin(CUcontext handle, CUdevice device)
{
    struct ending ending = {.handle = handle};
    for (struct card *card = cards_first(); card && !ending.context; card = card->next) {
        card_lock(card);
        for (struct context *context = card->contexts; context; context = context->next)
            if (context->alive &&
                (handle ? context->handle == handle : context->primary && card->device == device))
                ending = (struct ending){context, context->id, context->handle};
        if (ending.context) {
            card->ending++;
            card_await(card, &card->busy);
        }
        card_unlock(card);
    }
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
    /* Green contexts end with the primary one. An ordinary one taken for green is met anew. */
    if (context->primary)
        for (struct context *other = context->card->contexts; other; other = other->next)
            if (other->alive && !other->may_borrow)
                context_forget(other);
    context_forget(context);
}

void ending_finish(struct ending ending, bool ended)
{
    if (ending.context) {
        struct card *card = ending.context->card;
        card_lock(card);
        card->ending--;
        if (ended && ending.context->alive && ending.context->id == ending.id) {
            forget(ending.context);
            settle_afresh(card);
        }
        settle_leave(card);
    }
    if (ended && ending.handle)
        capture_context_gone(ending.handle);
}

void lifetime_peer_access(CUcontext peer)
{
    settle_peers();
    /* The shim may not have met the peer yet. If its card cannot be told, it may be any. */
    uint64_t cards = UINT64_MAX;
    CUdevice device;
    if (peer && !process.has_green_contexts && driver_ready() &&
        driver.context_push(peer) == CUDA_SUCCESS) {
        if (driver.context_device(&device) == CUDA_SUCCESS && device < CARDS_MAX)
            cards = UINT64_C(1) << device;
        context_pop();
    }
    struct context *context = context_enter();
    if (context) {
        context->peers |= cards;
        card_unlock(context->card);
    } else {
        process.has_unknown_peers = true;
    }
}
