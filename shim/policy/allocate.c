/* Memory that is not pooled: the libraries', and the job's of every kind but cuMemAlloc. */
#include "shim/policy/admit.h"
#include "shim/policy/capture.h"
#include "shim/policy/context.h"
#include "shim/policy/room.h"
#include "shim/policy/settle.h"

/* Locks the device's card, and visits one of its contexts if there is one to be had. */
static struct card *enter(CUdevice device, struct visit *visit)
{
    struct context *context = context_enter();
    struct card *card = context ? context->card : NULL;
    if (device != DEVICE_CURRENT && (!card || card->device != device)) {
        if (card)
            card_unlock(card);
        if ((card = card_of(device)))
            card_lock(card);
    }
    if (!card || !visit_card(visit, card))
        visit->context = NULL;
    return card;
}

static void leave(struct card *card, struct visit *visit)
{
    if (visit->context)
        visit_end(visit);
    settle_leave(card);
}

static void record(struct card *card, const struct visit *visit,
                   const struct allocation *allocation)
{
    if (!allocation->key.value)
        return;
    bool outlives_context = allocation->key.kind == HOLDING_PHYSICAL;
    holdings_add(&card->holdings, allocation->key, allocation->bytes, allocation->origin.library,
                 outlives_context ? NULL : visit->context);
    if (!allocation->origin.library)
        timeline_allocated(&card->timeline, allocation->asked);
}

/* cuDNN and cuBLAS put off part of a handle's cost until its first use. A job's processes share one
 * reserve under a limit, so this one may have none left to pay with. */
static bool completes_a_handle(const struct card *card, const struct allocation *allocation)
{
    enum library library = allocation->origin.library;
    if ((library != LIBRARY_CUDNN && library != LIBRARY_CUBLAS) || !card->started)
        return false;
    struct card_usage usage = card_usage(card);
    return !card->reserve.held && !usage.idle &&
           allocation->bytes <= minus(card->budget.terms.wanted, usage.libraries);
}

/* Only the limit stands in the way, and a handle is not refused even for that. */
static CUresult take_unbudgeted(struct card *card, const struct visit *visit,
                                struct allocation *allocation)
{
    bool allowed = this_thread.constructing || card_charge(card, allocation->bytes) ||
                   completes_a_handle(card, allocation);
    CUresult status = allowed ? allocation->attempt(allocation) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status == CUDA_SUCCESS) {
        record(card, visit, allocation);
        card->let_go = minus(card->let_go, allocation->bytes);
        this_thread.library_bytes += allocation->bytes;
    }
    if (!visit->context || card_measure(card) != CUDA_SUCCESS) {
        card_publish(card);
        return status;
    }
    /* A budget that started halfway through a handle would show a total that does not fit. */
    if (!this_thread.constructing)
        card_start(card);
    settle(visit->context);
    return status;
}

static CUresult take(struct allocation *allocation)
{
    struct visit visit;
    struct card *card = enter(allocation->device, &visit);
    if (!card)
        return allocation->attempt(allocation);
    CUresult status;
    if (allocation->origin.library || !visit.context) {
        status = take_unbudgeted(card, &visit, allocation);
    } else {
        status = admit(visit.context, allocation);
        if (status == CUDA_SUCCESS)
            record(card, &visit, allocation);
        admit_done(visit.context, allocation);
    }
    leave(card, &visit);
    return status;
}

CUresult allocate_unpooled(struct allocation *allocation)
{
    enum library library = allocation->origin.library;
    if (library == LIBRARY_NCCL || library == LIBRARY_NVSHMEM)
        settle_peers();
    CUresult status = take(allocation);
    if (library && status == CUDA_ERROR_OUT_OF_MEMORY) {
        struct room room;
        rescue_begin(&room, &allocation->origin, allocation->device);
        status = take(allocation);
        rescue_end(&room, status, allocation->asked);
    }
    return status;
}

/* The device that a pool of the job's own is on. */
static CUdevice device_of(CUmemoryPool pool)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        bool found = ordered_has(&card->ordered, pool);
        card_unlock(card);
        if (found)
            return card->device;
    }
    return DEVICE_CURRENT;
}

/* Starts counting the pool that a request names, and returns it; or NULL if it is not this card's.
 */
static CUmemoryPool follow(struct card *card, CUmemoryPool named)
{
    if (named && ordered_has(&card->ordered, named))
        return named;
    struct relaxed relaxed;
    if (!capture_relax(&relaxed))
        return NULL;
    CUmemoryPool pool = NULL;
    CUresult status = (named ? driver.pool_default : driver.pool_current)(&pool, card->device);
    capture_restore(&relaxed);
    if (status != CUDA_SUCCESS || (named && pool != named))
        return NULL;
    ordered_add(&card->ordered, pool);
    return pool;
}

/* The driver's pool may grow freely while it can only grow up to the reserve. It knows nothing of
 * a limit, or of what another process has let go for a handle. */
static size_t growth_to_admit(struct card *card, CUmemoryPool pool, size_t size)
{
    size_t shortfall = ordered_shortfall(pool, size);
    if (!shortfall)
        return 0;
    bool fenced = card->limit || share_view(&card->share).let_go;
    if (!fenced && card->started && card->reserve.held >= whole_grains(card->budget.owed))
        return 0;
    if (!fenced || shortfall > card->total)
        return pool_round(shortfall);
    return (shortfall + ORDERED_STEP - 1) / ORDERED_STEP * ORDERED_STEP;
}

CUresult allocate_ordered(struct allocation *allocation, CUmemoryPool pool, CUstream stream)
{
    /* In a capture this only adds a node to a graph. */
    if (!driver_ready() || !driver.pool_attribute || capture_includes(stream))
        return allocation->attempt(allocation);
    allocation->device = pool ? device_of(pool) : DEVICE_CURRENT;
    struct visit visit;
    struct card *card = enter(allocation->device, &visit);
    if (!card)
        return allocation->attempt(allocation);

    /* A pushed context would change the meaning of the default stream. */
    bool pushed = visit.context && visit.pushed;
    pool = follow(card, pool);
    size_t growth = pool && !pushed ? growth_to_admit(card, pool, allocation->asked) : 0;
    if (visit.context)
        visit_end(&visit);
    CUresult status = growth ? CUDA_ERROR_OUT_OF_MEMORY : allocation->attempt(allocation);
    if (status == CUDA_SUCCESS && pool && ordered_measure(&card->ordered)) {
        card->has_allocated = true;
        settle_afresh(card);
    }
    settle_leave(card);
    if (status != CUDA_ERROR_OUT_OF_MEMORY || !pool || pushed)
        return status;
    allocation->bytes = growth ? growth : pool_round(allocation->asked);
    return allocate_unpooled(allocation);
}

void allocate_pool_made(CUmemoryPool pool, CUdevice device)
{
    struct card *card = card_of(device);
    if (!card || !driver.pool_attribute)
        return;
    card_lock(card);
    ordered_add(&card->ordered, pool);
    card_unlock(card);
}

void allocate_pool_ending(CUmemoryPool pool)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        ordered_remove(&card->ordered, pool);
        card_unlock(card);
    }
}

void allocate_pool_shrunk(void)
{
    for (struct card *card = cards_first(); card; card = card->next) {
        card_lock(card);
        if (ordered_measure(&card->ordered)) {
            budget_freed(&card->budget);
            settle_afresh(card);
        }
        settle_leave(card);
    }
}
