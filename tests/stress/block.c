/* Every way to get and give back memory, and stamps that show a block shared or lost. */
#include "tests/stress/worker.h"

#define GRANULE (2 * MIB)

size_t block_random_size(struct worker *worker)
{
    /* Most sizes recur, or nothing would be cached. They lie about the driver's roundings. */
    static const size_t usual[] = {12,  512,     516,     4096,    100000,
                                   MIB, MIB + 4, 2 * MIB, 3 * MIB, 20 * MIB};
    if (worker_random(worker, 4))
        return usual[worker_random(worker, COUNT(usual))];
    size_t words = (size_t)1 << worker_random(worker, 23);
    return (3 + worker_random(worker, words)) * sizeof(uint32_t);
}

/* A request that may be refused. */
#define GRANTED(worker, name, ...) \
    job_driver_grants(#name, (CUresult)CALL(worker, name, __VA_ARGS__))

static bool map(struct worker *worker, struct block *block)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, worker->device};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
    CUmemAccessDesc access = {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    block->size = (block->size + GRANULE - 1) / GRANULE * GRANULE;
    if (!GRANTED(worker, cuMemCreate, &block->handle, block->size, &properties, 0))
        return false;
    MUST(worker, cuMemAddressReserve, &block->address, block->size, 0, 0, 0);
    MUST(worker, cuMemMap, block->address, block->size, 0, block->handle, 0);
    MUST(worker, cuMemSetAccess, block->address, block->size, &access, 1);
    if (block->kind == MAPPED_RELEASED)
        MUST(worker, cuMemRelease, block->handle);
    return true;
}

static bool take(struct worker *worker, struct block *block)
{
    enum { WIDTH = 1000 };
    CUdeviceptr *address = &block->address;
    size_t size = block->size, pitch;
    switch (block->kind) {
    case PLAIN:
        return GRANTED(worker, cuMemAlloc, address, size);
    case RUNTIME_PLAIN:
        return GRANTED(worker, cudaMalloc, (void **)address, size);
    case PITCHED:
        return GRANTED(worker, cuMemAllocPitch, address, &pitch, WIDTH, size / WIDTH + 1, 4) &&
               worker_note(worker, "pitch", pitch);
    case MANAGED:
        return GRANTED(worker, cuMemAllocManaged, address, size, CU_MEM_ATTACH_GLOBAL);
    case ORDERED:
        return GRANTED(worker, cuMemAllocAsync, address, size, worker->stream);
    case PINNED:
        return GRANTED(worker, cuMemAllocHost, (void **)address, size);
    default:
        return map(worker, block);
    }
}

bool block_try(struct worker *worker, struct block *block, enum kind kind, size_t size)
{
    EXPECT(!block->address);
    *block = (struct block){.size = size, .kind = kind};
    if (!take(worker, block)) {
        block->address = 0;
        return false;
    }
    EXPECT(block->address && block->address % 512 == 0);
    for (const struct block *other = worker->slots; other < worker->slots + SLOTS; other++)
        EXPECT(other == block || !other->address ||
               other->address + other->size <= block->address ||
               block->address + block->size <= other->address);
    block_stamp(worker, block);
    return true;
}

void block_allocate(struct worker *worker, struct block *block, enum kind kind, size_t size)
{
    EXPECT(block_try(worker, block, kind, size));
}

enum { PLACES = 3 };

static CUdeviceptr place(const struct block *block, int which)
{
    return block->address + (block->size / 4 - 1) * which / (PLACES - 1) * 4;
}

void block_stamp(struct worker *worker, struct block *block)
{
    block->stamp = 1 + (uint32_t)worker_random(worker, INT32_MAX);
    for (int which = 0; which < PLACES; which++)
        MUST(worker, cuMemcpyHtoDAsync, place(block, which), &block->stamp, 4, worker->stream);
}

void block_check(struct worker *worker, const struct block *block)
{
    for (int which = 0; which < PLACES; which++) {
        uint32_t word = 0;
        MUST(worker, cuMemcpyDtoHAsync, &word, place(block, which), 4, worker->stream);
        EXPECT(worker_note(worker, "word", word) == block->stamp);
    }
}

static void free_plain(struct worker *worker, CUdeviceptr address)
{
    switch (worker_random(worker, 12)) {
    case 0:
        /* Ordered after the other stream's work, which only a real free would wait for. */
        MUST(worker, cuMemFreeAsync, address, worker->side);
        break;
    case 1:
        MUST(worker, cuCtxPushCurrent, program.primaries[!worker->device]);
        MUST(worker, cuMemFree, address);
        MUST(worker, cuCtxPopCurrent, &(CUcontext){NULL});
        break;
    case 2:
    case 3:
        MUST(worker, cudaFree, job_pointer(address));
        break;
    default:
        MUST(worker, cuMemFree, address);
    }
}

void block_free(struct worker *worker, struct block *block)
{
    switch (block->kind) {
    case PLAIN:
    case RUNTIME_PLAIN:
    case PITCHED:
        free_plain(worker, block->address);
        break;
    case MANAGED:
        MUST(worker, cuMemFree, block->address);
        break;
    case ORDERED:
        MUST(worker, cuMemFreeAsync, block->address, worker->stream);
        break;
    case MAPPED:
    case MAPPED_RELEASED:
        MUST(worker, cuMemUnmap, block->address, block->size);
        if (block->kind == MAPPED)
            MUST(worker, cuMemRelease, block->handle);
        MUST(worker, cuMemAddressFree, block->address, block->size);
        break;
    case PINNED:
        MUST(worker, cuMemFreeHost, job_pointer(block->address));
        break;
    }
    block->address = 0;
}

void block_empty(struct worker *worker, struct block *block)
{
    if (block->address) {
        block_check(worker, block);
        block_free(worker, block);
    }
}

void block_leave_to_reset(struct worker *worker)
{
    for (struct block *block = worker->slots; block < worker->slots + SLOTS; block++) {
        if (block->address && block->kind == PLAIN) {
            block_check(worker, block);
            block->address = 0;
        }
        block_empty(worker, block);
    }
    MUST(worker, cuStreamSynchronize, worker->side);
    MUST(worker, cuStreamSynchronize, worker->stream);
}
