#include "shim/card/reserve.h"

#include "shim/card/accounts.h"
#include "shim/card/visit.h"
#include "shim/card/yield.h"

enum { RESERVE_PARTS = 8 }; /* a chunk is at most this part of the reserve */

static bool release_physical(uint64_t handle)
{
    struct relaxed relaxed;
    if (!gate_relax(&relaxed))
        return false;
    bool released = DRIVER_INSISTS(driver.memory_release(handle));
    gate_restore(&relaxed);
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
    if (card_charge(card, size, false) != SHARE_GRANTED)
        return false;
    if (reserve->method == RESERVE_UNTRIED)
        reserve->method = choose_method(card, size);
    struct chunk chunk = {.size = size};
    if (reserve->method == RESERVE_PLAIN) {
        CUdeviceptr address;
        if (current->green || driver.memory_alloc(&address, size) != CUDA_SUCCESS)
            return false;
        chunk.handle = address;
        chunk.owner = current;
    } else if (reserve->method == RESERVE_UNTRIED ||
               create_physical(card, &chunk) != CUDA_SUCCESS) {
        return false;
    }
    reserve->chunks[reserve->count++] = chunk;
    reserve->held += size;
    card->accounts.free = minus(card->accounts.free, size);
    return true;
}

void reserve_grow(struct card *card, size_t target)
{
    struct reserve *reserve = &card->reserve;
    struct visit visit;
    if (whole_grains(target) <= reserve->held || !card_may_keep(card) ||
        !visit_card(&visit, card, GATE_HOLD))
        return;
    size_t largest = whole_grains(card->wanted / RESERVE_PARTS) + BUDGET_GRAIN;
    while (reserve->count < RESERVE_CHUNKS) {
        size_t size = min(whole_grains(minus(target, reserve->held)), largest);
        /* The last places are for whole chunks, so that the reserve can always be nearly filled. */
        bool crowded = reserve->count >= RESERVE_CHUNKS - RESERVE_PARTS;
        if (!size || (crowded && size < largest) || !add_chunk(visit.context, size))
            break;
    }
    visit_end(&visit);
}

static const struct chunk *last_chunk(const struct reserve *reserve)
{
    return &reserve->chunks[reserve->count - 1];
}

static struct chunk drop_last_chunk(struct reserve *reserve)
{
    struct chunk chunk = reserve->chunks[--reserve->count];
    reserve->held -= chunk.size;
    return chunk;
}

void reserve_release(struct card *card, size_t target)
{
    struct reserve *reserve = &card->reserve;
    while (reserve->method == RESERVE_PHYSICAL && reserve->held > target &&
           release_physical(last_chunk(reserve)->handle))
        card->accounts.free += drop_last_chunk(reserve).size;
}

/* Whose the next plain chunk to go is, or NULL. */
static struct context *owner_of_excess(const struct reserve *reserve, size_t target)
{
    return reserve->held > target ? last_chunk(reserve)->owner : NULL;
}

static struct pool_span take_plain(struct context *owner, const void *target)
{
    struct reserve *reserve = &owner->card->reserve;
    if (owner_of_excess(reserve, *(const size_t *)target) != owner)
        return (struct pool_span){0};
    struct chunk chunk = drop_last_chunk(reserve);
    return (struct pool_span){chunk.handle, chunk.size};
}

bool reserve_free_plain(struct card *card, size_t target, enum gate_work work)
{
    for (bool any = false;; any = true) {
        card_lock(card);
        struct context *owner = owner_of_excess(&card->reserve, target);
        card_unlock(card);
        if (!owner || !visit_and_free(owner, work, take_plain, &target))
            return any;
    }
}

void reserve_forget(struct card *card, const struct context *owner)
{
    struct reserve *reserve = &card->reserve;
    size_t kept = 0;
    for (size_t i = 0; i < reserve->count; i++)
        if (reserve->chunks[i].owner == owner)
            reserve->held -= reserve->chunks[i].size;
        else
            reserve->chunks[kept++] = reserve->chunks[i];
    reserve->count = kept;
}
