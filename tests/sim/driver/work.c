#include "tests/sim/driver/work.h"

#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/memory.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <utlist.h>

struct item {
    struct work work;
    uint64_t number;
    CUstream stream;
    CUcontext context;
    double due;   /* 0 until it has started */
    bool running; /* a host function, on some thread */
    struct item *prev, *next;
};

static struct item *items; /* of all streams, in the order submitted */
static uint64_t last_number;
atomic_size_t work_pending;

double work_now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* The block that the work writes or watches. If there is none, the context has faulted. */
static struct block *target_of(CUcontext context, const struct work *work)
{
    struct block *block = memory_range(work->to, work->bytes);
    if (work->serial && (!block || block->serial != work->serial)) {
        /* A driver whose free does not wait must keep the old pages itself until the work ends. */
        if (config.free_waits)
            sim_violation("pending work found its memory at %#llx freed", work->to);
        return NULL;
    }
    if (!block || (work->is_kernel && !memory_is_reachable(block, context))) {
        context->owner->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
        return NULL;
    }
    if (block->kind == BLOCK_MANAGED && work->kind != WORK_COPY)
        managed_move(block, work->bytes, context->device);
    return block;
}

static void zero(const struct block *block, const struct work *work)
{
    if (block->kind == BLOCK_HOST)
        memset(host_pointer(work->to), 0, work->bytes);
    else if (block->written)
        space_zero(work->to, work->bytes);
}

static void set(struct block *block, const struct work *work)
{
    if (!work->value) {
        zero(block, work);
        return;
    }
    char *bytes = host_pointer(work->to);
    memcpy(bytes, &work->value, work->width);
    for (size_t done = work->width; done < work->bytes; done *= 2)
        memcpy(bytes + done, bytes, smaller(done, work->bytes - done));
    block->written = true;
}

/* Either side may be pageable host memory, which has no block. */
static void copy(CUcontext context, const struct work *work)
{
    struct block *target = work->serial ? target_of(context, work) : NULL;
    if (work->serial && !target)
        return;
    /* Frameworks copy gigabytes that no kernel here has written. That must not cost the host. */
    const struct block *source = space_find(work->from);
    if (target && source && !source->written) {
        zero(target, work);
        return;
    }
    memmove(host_pointer(work->to), host_pointer(work->from), work->bytes);
    if (target)
        target->written = true;
}

void work_run(CUcontext context, const struct work *work)
{
    struct block *block;
    switch (work->kind) {
    case WORK_INCREMENT:
        if ((block = target_of(context, work))) {
            __atomic_add_fetch((uint32_t *)host_pointer(work->to), 1, __ATOMIC_RELAXED);
            block->written = true;
        }
        break;
    case WORK_SET:
        if (work->bytes && (block = target_of(context, work)))
            set(block, work);
        break;
    case WORK_COPY:
        copy(context, work);
        break;
    case WORK_FREE:
        if ((block = space_find(work->to)) && block->serial == work->serial)
            memory_end(block);
        break;
    default:
        break;
    }
}

uint64_t work_submit(CUstream stream, const struct work *given)
{
    struct work work = *given;
    const struct block *target = work.to ? memory_range(work.to, work.bytes) : NULL;
    if (target && !work.serial)
        work.serial = target->serial;
    struct capture *capture = capture_of(stream);
    if (capture) {
        graph_append(capture->graph, &work);
        return 0;
    }
    if (!items && !work.milliseconds && work.kind != WORK_WAIT_FOR && work.kind != WORK_CALL) {
        work_run(stream->object.context, &work);
        return 0;
    }
    uint64_t number = ++last_number;
    struct item *item = sim_alloc(sizeof *item);
    *item = (struct item){
        .work = work, .number = number, .stream = stream, .context = stream->object.context};
    DL_APPEND(items, item);
    work_pending++;
    work_advance();
    return number;
}

static void finish(struct item *item)
{
    DL_DELETE(items, item);
    free(item);
    work_pending--;
}

static bool is_blocking(CUstream stream)
{
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

/* Streams and contexts are marked with the pass in which they were found to have unfinished work.
 */
static bool is_held_up(const struct item *item, uint64_t pass)
{
    CUstream stream = item->stream;
    return item->running || stream->busy == pass ||
           (stream->legacy && item->context->blocking_busy == pass) ||
           (is_blocking(stream) && item->context->legacy_busy == pass) ||
           (item->work.after && work_last(WAIT_NUMBER, &item->work.after));
}

static void mark_busy(const struct item *item, uint64_t pass)
{
    item->stream->busy = pass;
    if (item->stream->legacy)
        item->context->legacy_busy = pass;
    if (is_blocking(item->stream))
        item->context->blocking_busy = pass;
}

static bool is_due(struct item *item)
{
    const struct work *work = &item->work;
    if (work->kind == WORK_WAIT_FOR)
        return !target_of(item->context, work) ||
               __atomic_load_n((uint32_t *)host_pointer(work->to), __ATOMIC_ACQUIRE);
    if (!work->milliseconds)
        return true;
    if (item->due == 0)
        item->due = work_now_ms() + work->milliseconds;
    return work_now_ms() >= item->due;
}

/* Returns true if it dropped the lock, and so must start again. */
static bool advance_once(void)
{
    static uint64_t pass;
    pass++;
    struct item *item, *next;
    DL_FOREACH_SAFE(items, item, next) {
        if (is_held_up(item, pass) || !is_due(item)) {
            mark_busy(item, pass);
        } else if (item->work.kind == WORK_CALL) {
            item->running = true;
            sim_unlock();
            item->work.function(item->work.data);
            sim_lock();
            finish(item);
            return true;
        } else {
            work_run(item->context, &item->work);
            finish(item);
        }
    }
    return false;
}

void work_advance(void)
{
    while (items && advance_once())
        continue;
}

static bool in_scope(const struct item *item, enum wait_scope scope, const void *subject)
{
    const struct CUstream_st *stream = subject;
    const struct CUctx_st *context = subject;
    switch (scope) {
    case WAIT_NUMBER:
        return item->number == *(const uint64_t *)subject;
    case WAIT_STREAM:
        return item->stream == stream || (stream->legacy && is_blocking(item->stream) &&
                                          item->context == stream->object.context);
    case WAIT_CONTEXT:
        return item->context == context || item->context->owner == context;
    default:
        return item->context->owner == context ||
               item->context->owner->peers & 1U << context->device;
    }
}

static uint64_t last_up_to(uint64_t limit, enum wait_scope scope, const void *subject)
{
    uint64_t last = 0;
    for (const struct item *item = items; item && item->number <= limit; item = item->next)
        if (in_scope(item, scope, subject))
            last = item->number;
    return last;
}

uint64_t work_last(enum wait_scope scope, const void *subject)
{
    return last_up_to(last_number, scope, subject);
}

uint64_t work_follow(CUstream stream, CUcontext context)
{
    uint64_t last = 0, after = last_number + 1;
    while ((after = last_up_to(after - 1, WAIT_CONTEXT, context)))
        last = work_submit(stream, &(struct work){.after = after});
    return last;
}

static void pause_unlocked(void)
{
    static const struct timespec pause = {.tv_nsec = 500000};
    sim_unlock();
    nanosleep(&pause, NULL);
    sim_lock();
}

void work_wait(enum wait_scope scope, const void *subject)
{
    uint64_t limit = last_number;
    work_advance();
    if (work_last(scope, subject))
        totals.waits++;
    while (last_up_to(limit, scope, subject)) {
        pause_unlocked();
        work_advance();
    }
}

void work_wait_to_free(CUcontext owner)
{
    owner->freeing++;
    work_wait(WAIT_USERS, owner);
    owner->freeing--;
}

void work_wait_to_launch(CUcontext context)
{
    while (context_usable(context) == CUDA_SUCCESS && context->owner->freeing)
        pause_unlocked();
}

void work_cancel(CUcontext context)
{
    struct item *item, *next;
    DL_FOREACH_SAFE(items, item, next) {
        if (item->context->owner != context || item->running)
            continue;
        if (item->work.kind == WORK_FREE)
            work_run(context, &item->work);
        finish(item);
    }
}
