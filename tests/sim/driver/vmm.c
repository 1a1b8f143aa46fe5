/*
 * Virtual memory management: cuMemCreate, and mapping what it makes. None of it belongs to a
 * context. An allocation lives until its last reference and its last mapping are gone.
 */
#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/device.h"
#include "tests/sim/driver/memory.h"

#include <fcntl.h>
#include <linux/falloc.h>
#include <stdlib.h>
#include <unistd.h>
#include <uthash.h>

struct physical {
    CUmemGenericAllocationHandle handle; /* never repeats, so a stale one is always caught */
    size_t size;
    CUmemAllocationProp properties;
    unsigned references, mappings;
    bool charged;
    size_t offset; /* of its bytes in `backing`; 0 until it is first mapped */
    UT_hash_handle hh;
};

static struct physical *physicals;

/* One sparse file holds the bytes of all, so that they survive being unmapped and mapped again. */
static int backing = -1;
static size_t backing_size = GRANULE;

static bool on_device(const struct physical *physical)
{
    return physical->properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE;
}

static CUresult charge(struct physical *physical)
{
    if (!physical->charged && on_device(physical)) {
        TRY(device_take(physical->properties.location.id, physical->size));
        physical->charged = true;
    }
    return CUDA_SUCCESS;
}

static void end_if_unused(struct physical *physical)
{
    if (physical->references || physical->mappings)
        return;
    if (physical->charged)
        device_give(physical->properties.location.id, physical->size);
    if (physical->offset)
        fallocate(backing, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)physical->offset,
                  (off_t)physical->size);
    HASH_DEL(physicals, physical);
    free(physical);
    totals.blocks--;
}

static CUresult find(CUmemGenericAllocationHandle handle, struct physical **physical)
{
    HASH_FIND(hh, physicals, &handle, sizeof handle, *physical);
    REQUIRE(*physical && (*physical)->references);
    return CUDA_SUCCESS;
}

static CUresult check_location(const CUmemLocation *location)
{
    REQUIRE(location->type >= CU_MEM_LOCATION_TYPE_DEVICE &&
            location->type <= CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT);
    return location->type == CU_MEM_LOCATION_TYPE_DEVICE ? device_check(location->id)
                                                         : CUDA_SUCCESS;
}

static CUresult check_properties(const CUmemAllocationProp *properties)
{
    if (config.vmm == VMM_NONE)
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED);
    return check_location(&properties->location);
}

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option)
{
    ENTER(cuMemGetAllocationGranularity, NEEDS_INIT);
    TRY(check_properties(properties));
    REQUIRE(granularity && option <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED);
    *granularity = GRANULE;
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size,
                     const CUmemAllocationProp *properties, unsigned long long flags)
{
    static CUmemGenericAllocationHandle last_handle = 0x51b000000000;
    ENTER(cuMemCreate, NEEDS_LOCK);
    TRY(check_properties(properties));
    REQUIRE(handle && size && size % GRANULE == 0 && !flags);
    if (properties->requestedHandleTypes & ~CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR)
        return CUDA_ERROR_NOT_SUPPORTED;
    TRY(capture_forbid("cuMemCreate"));
    struct physical wanted = {.size = size, .properties = *properties, .references = 1};
    if (config.vmm == VMM_EAGER)
        TRY(charge(&wanted));
    struct physical *physical = sim_alloc(sizeof *physical);
    *physical = wanted;
    *handle = physical->handle = last_handle += 64;
    HASH_ADD(hh, physicals, handle, sizeof physical->handle, physical);
    totals.blocks++;
    return CUDA_SUCCESS;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle)
{
    ENTER(cuMemRelease, NEEDS_LOCK);
    struct physical *physical;
    TRY(find(handle, &physical));
    TRY(capture_forbid("cuMemRelease"));
    physical->references--;
    end_if_unused(physical);
    return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle)
{
    ENTER(cuMemGetAllocationPropertiesFromHandle, NEEDS_LOCK);
    struct physical *physical;
    TRY(find(handle, &physical));
    REQUIRE(properties);
    *properties = physical->properties;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags)
{
    ENTER(cuMemAddressReserve, NEEDS_LOCK);
    if (config.vmm == VMM_NONE)
        return CUDA_ERROR_NOT_SUPPORTED;
    REQUIRE(address && size && size % GRANULE == 0 && hint % GRANULE == 0 && !flags);
    REQUIRE((alignment & (alignment - 1)) == 0);
    struct block *block = space_take(BLOCK_RESERVED, larger(size, alignment));
    if (!block)
        return CUDA_ERROR_OUT_OF_MEMORY;
    block->size = size;
    block->written = true;
    block->mappings = sim_alloc(size / GRANULE * sizeof(struct mapping *));
    *address = block->base;
    return CUDA_SUCCESS;
}

static struct mapping **granule_at(const struct block *reservation, CUdeviceptr address)
{
    return &reservation->mappings[(address - reservation->base) / GRANULE];
}

struct mapping *vmm_mapping_at(const struct block *reservation, CUdeviceptr address)
{
    return *granule_at(reservation, address);
}

bool vmm_is_accessible(const struct block *reservation, CUdeviceptr address, size_t bytes)
{
    for (CUdeviceptr end = address + bytes; address < end;) {
        const struct mapping *mapping = vmm_mapping_at(reservation, address);
        if (!mapping || !mapping->access)
            return false;
        address = mapping->base + mapping->size;
    }
    return true;
}

enum coverage { UNMAPPED, WHOLE_MAPPINGS };

static CUresult find_range(CUdeviceptr address, size_t size, enum coverage wanted,
                           struct block **reservation)
{
    const struct block *block = *reservation = space_find(address);
    REQUIRE(block && block->kind == BLOCK_RESERVED && address % GRANULE == 0);
    REQUIRE(size && size % GRANULE == 0 && size <= block->base + block->size - address);
    for (CUdeviceptr at = address; at < address + size; at += GRANULE) {
        const struct mapping *mapping = vmm_mapping_at(block, at);
        if (wanted == UNMAPPED)
            REQUIRE(!mapping);
        else
            REQUIRE(mapping && mapping->base >= address &&
                    mapping->base + mapping->size <= address + size);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size)
{
    ENTER(cuMemAddressFree, NEEDS_LOCK);
    struct block *block;
    TRY(find_range(address, size, UNMAPPED, &block));
    REQUIRE(block->size == size);
    free((void *)block->mappings);
    space_give(block);
    return CUDA_SUCCESS;
}

static void give_bytes(struct physical *physical)
{
    if (backing < 0)
        backing = space_new_file();
    physical->offset = backing_size;
    backing_size += physical->size;
    if (ftruncate(backing, (off_t)backing_size) != 0)
        sim_die("cannot grow the file behind cuMemCreate: %m");
}

static void set_granules(const struct block *block, const struct mapping *range, struct mapping *to)
{
    for (size_t offset = 0; offset < range->size; offset += GRANULE)
        *granule_at(block, range->base + offset) = to;
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags)
{
    ENTER(cuMemMap, NEEDS_LOCK);
    struct physical *physical;
    struct block *block;
    TRY(find(handle, &physical));
    TRY(find_range(address, size, UNMAPPED, &block));
    REQUIRE(!offset && !flags && size <= physical->size);
    TRY(charge(physical));
    if (!physical->offset)
        give_bytes(physical);
    space_back(address, size, backing, physical->offset);
    struct mapping *mapping = sim_alloc(sizeof *mapping);
    *mapping = (struct mapping){address, size, physical, physical->properties.location, 0};
    set_granules(block, mapping, mapping);
    physical->mappings++;
    return CUDA_SUCCESS; /* NOLINT(clang-analyzer-unix.Malloc): it has at least one granule */
}

/* It does not wait: pending work that needs the range is a violation when it runs. */
CUresult cuMemUnmap(CUdeviceptr address, size_t size)
{
    ENTER(cuMemUnmap, NEEDS_LOCK);
    struct block *block;
    TRY(find_range(address, size, WHOLE_MAPPINGS, &block));
    space_back(address, size, -1, 0);
    for (CUdeviceptr end = address + size; address < end;) {
        struct mapping *mapping = vmm_mapping_at(block, address);
        address += mapping->size;
        set_granules(block, mapping, NULL);
        mapping->physical->mappings--;
        end_if_unused(mapping->physical);
        free(mapping);
    }
    return CUDA_SUCCESS;
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *wishes,
                        size_t count)
{
    ENTER(cuMemSetAccess, NEEDS_LOCK);
    struct block *block;
    TRY(find_range(address, size, WHOLE_MAPPINGS, &block));
    REQUIRE(wishes && count);
    for (const CUmemAccessDesc *wish = wishes; wish < wishes + count; wish++) {
        TRY(check_location(&wish->location));
        bool device = wish->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
        uint32_t bit = 1U << (device ? wish->location.id : MAX_CARDS);
        for (CUdeviceptr at = address; at < address + size; at += GRANULE) {
            struct mapping *mapping = vmm_mapping_at(block, at);
            mapping->access = wish->flags ? mapping->access | bit : mapping->access & ~bit;
        }
    }
    return CUDA_SUCCESS;
}

CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *pointer)
{
    ENTER(cuMemRetainAllocationHandle, NEEDS_LOCK);
    const struct block *block = space_find((uintptr_t)pointer);
    REQUIRE(handle && block && block->kind == BLOCK_RESERVED);
    const struct mapping *mapping = vmm_mapping_at(block, (uintptr_t)pointer);
    REQUIRE(mapping);
    mapping->physical->references++;
    *handle = mapping->physical->handle;
    return CUDA_SUCCESS;
}
