#include "shim/policy/reserve.h"

#include "shim/policy/capture.h"
#include "shim/policy/context.h"

static bool release_physical(uint64_t handle)
{
    struct relaxed relaxed;
    if (!capture_relax(&relaxed))
        return false;
    bool released = DRIVER_INSISTS(driver.memory_release(handle));
    capture_restore(&relaxed);
    return released;
}

static CUresult create_physical(const struct card *card, struct chunk *chunk)
{
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = card->device}};
    CUmemGenericAllocationHandle handle = 0;
    CUresult status = driver.memory_create(&handle, chunk->size, &properties, 0);
    chunk->handle = handle;
    return status;
}

/* Tries a chunk of `size` bytes, to see whether it takes memory. */
static enum reserve_method try_physical(const struct card *card, size_t size)
{
    if (!driver.memory_create || !driver.memory_release)
        return RESERVE_PLAIN;
    struct chunk chunk = {.size = size};
    size_t before = 0;
    size_t after = 0;
    size_t total;
    CUresult status = driver.memory_info(&before, &total);
    if (status == CUDA_SUCCESS)
        status = create_physical(card, &chunk);
    if (status == CUDA_SUCCESS) {
        status = driver.memory_info(&after, &total);
        release_physical(chunk.handle);
    }
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
        return RESERVE_UNTRIED;
    return status == CUDA_SUCCESS && after + size / 2 <= before ? RESERVE_PHYSICAL : RESERVE_PLAIN;
}

static enum reserve_method choose_method(const struct card *card, size_t size)
{
    /* A neighbour that frees at that instant makes a chunk look free of charge. */
    enum { TRIES = 3 };
    enum reserve_method method = RESERVE_PLAIN;
    for (int i = 0; i < TRIES && method == RESERVE_PLAIN; i++)
        method = try_physical(card, size);
    return method;
}

static bool add_chunk(struct context *current, size_t size)
{
    struct card *card = current->card;
    struct reserve *reserve = &card->reserve;
    if (!card_charge(card, size))
        return false;
    if (reserve->method == RESERVE_UNTRIED)
        reserve->method = choose_method(card, size);
    struct chunk chunk = {.size = size};
    if (reserve->method == RESERVE_PLAIN) {
        CUdeviceptr address;
        if (!current->may_borrow || driver.memory_alloc(&address, size) != CUDA_SUCCESS)
            return false;
        chunk.handle = address;
        chunk.owner = current;
    } else if (reserve->method == RESERVE_UNTRIED ||
               create_physical(card, &chunk) != CUDA_SUCCESS) {
        return false;
    }
    reserve->chunks[reserve->count++] = chunk;
    reserve->held += size;
    card->free = minus(card->free, size);
    return true;
}

void reserve_grow(struct context *current, size_t target)
{
    struct card *card = current->card;
    struct reserve *reserve = &card->reserve;
    size_t largest = whole_grains(card->budget.terms.wanted / RESERVE_PARTS) + BUDGET_GRAIN;
    while (reserve->count < RESERVE_CHUNKS) {
        size_t size = min(whole_grains(minus(target, reserve->held)), largest);
        /* The last places are for whole chunks, so that the reserve can always be nearly filled. */
        bool crowded = reserve->count >= RESERVE_CHUNKS - RESERVE_PARTS;
        if (!size || (crowded && size < largest) || !add_chunk(current, size))
            return;
    }
}

/* Plain memory cannot be freed during capture, since that waits for the device. */
static bool release_last_plain(struct reserve *reserve)
{
    struct chunk chunk = reserve->chunks[reserve->count - 1];
    struct visit visit;
    if (process.captures || !visit_context(&visit, chunk.owner))
        return false;
    reserve->count--;
    reserve->held -= chunk.size;
    context_release(chunk.owner, (struct pool_span){chunk.handle, chunk.size});
    visit_end(&visit);
    return true;
}

static bool release_last_physical(struct card *card)
{
    struct reserve *reserve = &card->reserve;
    struct chunk chunk = reserve->chunks[reserve->count - 1];
    if (!release_physical(chunk.handle))
        return false;
    reserve->count--;
    reserve->held -= chunk.size;
    card->free += chunk.size;
    return true;
}

void reserve_shrink(struct card *card, size_t target)
{
    struct reserve *reserve = &card->reserve;
    bool going = true;
    while (going && reserve->held > target)
        going = reserve->method == RESERVE_PLAIN ? release_last_plain(reserve)
                                                 : release_last_physical(card);
}

void reserve_forget(struct reserve *reserve, const struct context *owner)
{
    size_t kept = 0;
    for (size_t i = 0; i < reserve->count; i++)
        if (reserve->chunks[i].owner == owner)
            reserve->held -= reserve->chunks[i].size;
        else
            reserve->chunks[kept++] = reserve->chunks[i];
    reserve->count = kept;
}
