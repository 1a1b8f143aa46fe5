#include "tests/sim/driver/context.h"

#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/device.h"
#include "tests/sim/driver/memory.h"
#include "tests/sim/driver/work.h"

#include <string.h>

/* Threads start with no stack here, so that all local memory is paid for when it is needed. */
enum { MAX_STACK = 512 << 10 };

static CUcontext primaries[MAX_CARDS], all;

CUresult context_alive(CUcontext context)
{
    CUresult status = context_usable(context);
    bool gone = status == CUDA_ERROR_INVALID_CONTEXT || status == CUDA_ERROR_CONTEXT_IS_DESTROYED;
    return gone ? status : CUDA_SUCCESS;
}

CUcontext context_new(enum context_kind kind, CUdevice device)
{
    CUcontext context = sim_alloc(sizeof *context);
    context->kind = kind;
    context->device = device;
    context->owner = kind == CONTEXT_GREEN ? primaries[device] : context;
    context->next = all;
    return all = context;
}

void context_give_id(CUcontext context)
{
    static unsigned long long last;
    context->id = ++last;
}

static size_t local_cost(size_t bytes)
{
    return bytes * MULTIPROCESSORS * THREADS_PER_MULTIPROCESSOR;
}

static CUresult set_local(CUcontext context, size_t bytes)
{
    if (bytes > context->local)
        TRY(device_take(context->device, local_cost(bytes) - local_cost(context->local)));
    else
        device_give(context->device, local_cost(context->local) - local_cost(bytes));
    context->local = bytes;
    return CUDA_SUCCESS;
}

CUresult context_need_local(CUcontext context, size_t bytes)
{
    return bytes > context->owner->local ? set_local(context->owner, bytes) : CUDA_SUCCESS;
}

static CUresult activate(CUcontext context)
{
    TRY(device_take(context->device, config.context));
    totals.contexts++;
    memset(context->limits, 0, sizeof context->limits);
    context->limits[CU_LIMIT_PRINTF_FIFO_SIZE] = MIB;
    context->limits[CU_LIMIT_MALLOC_HEAP_SIZE] = 8 * MIB;
    context->fault = CUDA_SUCCESS;
    context_give_id(context);
    return CUDA_SUCCESS;
}

static void deactivate(CUcontext context)
{
    if (!context->id)
        return;
    context->id = 0;
    work_cancel(context);
    capture_cancel(context);
    for (CUcontext other = all; other; other = other->next)
        if (other->owner == context)
            other->default_streams = NULL;
    while (context->objects)
        object_destroy(context->objects);
    memory_end_context(context);
    device_give(context->device, config.context + context->hidden + local_cost(context->local));
    context->hidden = context->local = context->peers = 0;
}

static CUresult primary_of(CUdevice device, CUcontext *context)
{
    TRY(device_check(device));
    if (!primaries[device])
        primaries[device] = context_new(CONTEXT_PRIMARY, device);
    *context = primaries[device];
    return CUDA_SUCCESS;
}

CUresult context_retain_primary(CUdevice device, CUcontext *context)
{
    CUcontext primary;
    TRY(primary_of(device, &primary));
    if (!primary->id)
        TRY(activate(primary));
    primary->references++;
    *context = primary;
    return CUDA_SUCCESS;
}

CUresult context_release_primary(CUdevice device)
{
    CUcontext primary;
    TRY(primary_of(device, &primary));
    if (!primary->references)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--primary->references == 0)
        deactivate(primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER(cuDevicePrimaryCtxRetain, NEEDS_LOCK);
    REQUIRE(context);
    return context_retain_primary(device, context);
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    ENTER(cuDevicePrimaryCtxRelease_v2, NEEDS_LOCK);
    return context_release_primary(device);
}

/* The references stay, and the next retain brings the context back under a new id. */
CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    ENTER(cuDevicePrimaryCtxReset_v2, NEEDS_LOCK);
    CUcontext primary;
    TRY(primary_of(device, &primary));
    deactivate(primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER(cuDevicePrimaryCtxGetState, NEEDS_LOCK);
    CUcontext primary;
    TRY(primary_of(device, &primary));
    REQUIRE(flags && active);
    *flags = primary->flags;
    *active = primary->id != 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxSetFlags_v2(CUdevice device, unsigned flags)
{
    ENTER(cuDevicePrimaryCtxSetFlags_v2, NEEDS_LOCK);
    CUcontext primary;
    TRY(primary_of(device, &primary));
    primary->flags = flags;
    return CUDA_SUCCESS;
}

static CUresult push(struct thread *thread, CUcontext context)
{
    if (context_usable(context) == CUDA_ERROR_INVALID_CONTEXT)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (thread->depth == MAX_CONTEXT_DEPTH)
        sim_die("a thread has pushed %d contexts: pushes lack their pops", MAX_CONTEXT_DEPTH);
    struct thread *holder = NULL;
    if (context->kind == CONTEXT_GREEN &&
        !atomic_compare_exchange_strong(&context->thread, &holder, thread) && holder != thread) {
        sim_violation("a green context was made current on a second thread");
        return CUDA_ERROR_CONTEXT_ALREADY_IN_USE;
    }
    thread->contexts[thread->depth++] = context;
    return CUDA_SUCCESS;
}

static void remove_at(struct thread *thread, int index)
{
    CUcontext context = thread->contexts[index];
    thread->contexts[index] = thread->contexts[--thread->depth];
    if (context->kind != CONTEXT_GREEN)
        return;
    for (int i = 0; i < thread->depth; i++)
        if (thread->contexts[i] == context)
            return;
    context->thread = NULL;
}

static void pop(struct thread *thread)
{
    remove_at(thread, thread->depth - 1);
}

void context_leave_all(struct thread *thread)
{
    while (thread->depth)
        pop(thread);
}

CUresult cuCtxCreate_v2(CUcontext *result, unsigned flags, CUdevice device)
{
    ENTER(cuCtxCreate_v2, NEEDS_LOCK);
    REQUIRE(result);
    TRY(device_check(device));
    CUcontext context = context_new(CONTEXT_CREATED, device);
    context->flags = flags;
    TRY(activate(context));
    *result = context;
    return push(thread_self(), context);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    ENTER(cuCtxDestroy_v2, NEEDS_LOCK);
    REQUIRE(context);
    TRY(context_alive(context));
    if (context->kind != CONTEXT_CREATED)
        return CUDA_ERROR_INVALID_CONTEXT;
    deactivate(context);
    if (call.context == context)
        pop(thread_self());
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    ENTER(cuCtxPushCurrent_v2, NEEDS_INIT);
    REQUIRE(context);
    return push(thread_self(), context);
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    ENTER(cuCtxPopCurrent_v2, NEEDS_INIT);
    if (!call.context)
        return CUDA_ERROR_INVALID_CONTEXT;
    pop(thread_self());
    if (context)
        *context = call.context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER(cuCtxSetCurrent, NEEDS_INIT);
    struct thread *thread = thread_self();
    int top = thread->depth - 1;
    if (context)
        TRY(push(thread, context));
    if (call.context)
        remove_at(thread, top);
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER(cuCtxGetCurrent, NEEDS_INIT);
    REQUIRE(context);
    *context = call.context;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice_v2(CUdevice *device, CUcontext context)
{
    ENTER(cuCtxGetDevice_v2, NEEDS_INIT);
    context = context ? context : call.context;
    TRY(context_alive(context));
    REQUIRE(device);
    *device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    ENTER(cuCtxGetId, NEEDS_INIT);
    context = context ? context : call.context;
    TRY(context_alive(context));
    REQUIRE(id);
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    ENTER(cuCtxSynchronize_v2, NEEDS_INIT);
    context = context ? context : call.context;
    TRY(context_usable(context));
    if (!work_pending && !capture_count && !ordered_over_threshold)
        return CUDA_SUCCESS;
    sim_lock();
    CUresult status = capture_forbid_in(context, "cuCtxSynchronize");
    if (status == CUDA_SUCCESS) {
        work_wait(WAIT_CONTEXT, context);
        ordered_synchronized();
        status = context_usable(context);
    }
    sim_unlock();
    return status;
}

CUresult cuCtxGetFlags(unsigned *flags)
{
    ENTER(cuCtxGetFlags, NEEDS_CONTEXT);
    REQUIRE(flags);
    *flags = call.context->flags;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetApiVersion(CUcontext context, unsigned *version)
{
    ENTER(cuCtxGetApiVersion, NEEDS_INIT);
    TRY(context_alive(context ? context : call.context));
    REQUIRE(version);
    *version = 3020;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit)
{
    ENTER(cuCtxGetLimit, NEEDS_CONTEXT);
    REQUIRE(value && limit < CU_LIMIT_MAX);
    *value = call.context->owner->limits[limit];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(CUlimit limit, size_t value)
{
    ENTER(cuCtxSetLimit, NEEDS_CONTEXT);
    REQUIRE(limit < CU_LIMIT_MAX);
    if (limit == CU_LIMIT_STACK_SIZE) {
        REQUIRE(value <= MAX_STACK);
        TRY(set_local(call.context->owner, value));
    }
    call.context->owner->limits[limit] = value;
    return CUDA_SUCCESS;
}

static CUresult set_peer(CUcontext context, CUcontext peer, bool enabled)
{
    TRY(context_alive(peer));
    if (peer->device == context->device)
        return CUDA_ERROR_PEER_ACCESS_UNSUPPORTED;
    uint32_t bit = 1U << peer->device;
    if (enabled == ((context->peers & bit) != 0))
        return enabled ? CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED
                       : CUDA_ERROR_PEER_ACCESS_NOT_ENABLED;
    context->peers ^= bit;
    return CUDA_SUCCESS;
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags)
{
    ENTER(cuCtxEnablePeerAccess, NEEDS_CONTEXT);
    REQUIRE(flags == 0);
    return set_peer(call.context->owner, peer, true);
}

CUresult cuCtxDisablePeerAccess(CUcontext peer)
{
    ENTER(cuCtxDisablePeerAccess, NEEDS_CONTEXT);
    return set_peer(call.context->owner, peer, false);
}
