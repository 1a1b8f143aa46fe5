/* Questions about an address. */
#include "tests/sim/driver/memory.h"

/* The block at an address. A reservation counts only where it is mapped, and then sets *mapping. */
static struct block *find(CUdeviceptr address, const struct mapping **mapping)
{
    struct block *block = memory_find(address);
    bool reserved = block && block->kind == BLOCK_RESERVED;
    *mapping = reserved ? vmm_mapping_at(block, address) : NULL;
    return reserved && !*mapping ? NULL : block;
}

CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    ENTER(cuMemGetAddressRange_v2, NEEDS_CONTEXT);
    const struct mapping *mapping;
    const struct block *block = find(address, &mapping);
    if (!block)
        return CUDA_ERROR_NOT_FOUND;
    if (base)
        *base = mapping ? mapping->base : block->base;
    if (size)
        *size = mapping ? mapping->size : block->size;
    return CUDA_SUCCESS;
}

static CUresult narrow(void *data, unsigned value)
{
    *(unsigned *)data = value;
    return CUDA_SUCCESS;
}

static CUresult wide(void *data, uint64_t value)
{
    *(uint64_t *)data = value;
    return CUDA_SUCCESS;
}

static CUresult describe(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    static const struct block nothing = {.device = CU_DEVICE_INVALID};
    REQUIRE(data);
    const struct mapping *mapping;
    const struct block *block = find(address, &mapping);
    bool known = block;
    block = known ? block : &nothing;
    bool host = block->kind == BLOCK_HOST ||
                (mapping && mapping->location.type != CU_MEM_LOCATION_TYPE_DEVICE);
    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        return wide(data, (uintptr_t)block->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        return narrow(data, !known ? 0 : host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        return wide(data, known ? address : 0);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        return wide(data, host || block->kind == BLOCK_MANAGED ? address : 0);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        return narrow(data, block->sync_memops);
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
    case CU_POINTER_ATTRIBUTE_MEMORY_BLOCK_ID:
        return wide(data, block->serial);
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        return narrow(data, block->kind == BLOCK_MANAGED);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        return narrow(data, (unsigned)(mapping ? mapping->location.id : block->device));
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
    case CU_POINTER_ATTRIBUTE_IS_GPU_DIRECT_RDMA_CAPABLE:
        return narrow(data, block->kind == BLOCK_DEVICE);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        return wide(data, block->base);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        return wide(data, block->size);
    case CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR:
        return wide(data, mapping ? mapping->base : block->base);
    case CU_POINTER_ATTRIBUTE_MAPPING_SIZE:
        return wide(data, mapping ? mapping->size : memory_rounded(block->size));
    case CU_POINTER_ATTRIBUTE_MAPPED:
        return narrow(data, known);
    case CU_POINTER_ATTRIBUTE_ACCESS_FLAGS:
        return narrow(data, known ? CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE : 0);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        return wide(data, block->kind == BLOCK_ORDERED ? (uintptr_t)block->pool : 0);
    default:
        return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr address)
{
    ENTER(cuPointerGetAttribute, NEEDS_LOCK);
    const struct mapping *mapping;
    REQUIRE(find(address, &mapping));
    return describe(data, attribute, address);
}

/* Unlike the single form, this answers with defaults for an address that it does not know. */
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **data,
                                CUdeviceptr address)
{
    ENTER(cuPointerGetAttributes, NEEDS_LOCK);
    REQUIRE(count && attributes && data);
    for (unsigned i = 0; i < count; i++)
        TRY(describe(data[i], attributes[i], address));
    return CUDA_SUCCESS;
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address)
{
    ENTER(cuPointerSetAttribute, NEEDS_LOCK);
    const struct mapping *mapping;
    struct block *block = find(address, &mapping);
    REQUIRE(value && block && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS);
    block->sync_memops = *(const unsigned char *)value;
    return CUDA_SUCCESS;
}
