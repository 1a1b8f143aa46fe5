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

static void map(struct worker *worker, struct block *block)
{
    CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, worker->device};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location};
    CUmemAccessDesc access = {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    block->size = (block->size + GRANULE - 1) / GRANULE * GRANULE;
    MUST(worker, cuMemAddressReserve, &block->address, block->size, 0, 0, 0);
    MUST(worker, cuMemCreate, &block->handle, block->size, &properties, 0);
    MUST(worker, cuMemMap, block->address, block->size, 0, block->handle, 0);
    MUST(worker, cuMemSetAccess, block->address, block->size, &access, 1);
    if (block->kind == MAPPED_RELEASED)
        MUST(worker, cuMemRelease, block->handle);
}

static void take(struct worker *worker, struct block *block)
{
    void *pointer = NULL;
    size_t pitch = 0;
    switch (block->kind) {
    case PLAIN:
        MUST(worker, cuMemAlloc, &block->address, block->size);
        return;
    case PITCHED:
        MUST(worker, cuMemAllocPitch, &block->address, &pitch, 1000, block->size / 1000 + 1, 4);
        worker_note(worker, "pitch", pitch);
        return;
    case MANAGED:
        MUST(worker, cuMemAllocManaged, &block->address, block->size, CU_MEM_ATTACH_GLOBAL);
        return;
    case ORDERED:
        MUST(worker, cuMemAllocAsync, &block->address, block->size, worker->stream);
        return;
    case MAPPED:
    case MAPPED_RELEASED:
        map(worker, block);
        return;
    case RUNTIME_PLAIN:
        MUST(worker, cudaMalloc, &pointer, block->size);
        break;
    case PINNED:
        MUST(worker, cuMemAllocHost, &pointer, block->size);
        break;
    }
    block->address = job_address(pointer);
}

void block_allocate(struct worker *worker, struct block *block, enum kind kind, size_t size)
{
    EXPECT(!block->address);
    *block = (struct block){.size = size, .kind = kind};
    take(worker, block);
    EXPECT(block->address && block->address % 512 == 0);
    for (const struct block *other = worker->slots; other < worker->slots + SLOTS; other++)
        EXPECT(other == block || !other->address ||
               other->address + other->size <= block->address ||
               block->address + block->size <= other->address);
    block_stamp(worker, block);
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
