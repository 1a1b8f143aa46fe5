/* Hooks on questions about the card, and on what is asked of or done to a pointer. The driver knows
 * the pool's allocations; the job must see only its own. */
#include "shim/base/log.h"
#include "shim/hooks/kinds.h"
#include "shim/requests/query.h"

CUresult on_memory_info(CUresult (*real)(size_t *, size_t *), const struct call *call, size_t *free,
                        size_t *total)
{
    CUresult status = real(free, total);
    if (status == CUDA_SUCCESS) {
        query_memory(binding_owner(true_caller(call))->querier, free, total);
        log_trace("%s: %zu free of %zu", call->name, free ? *free : 0, total ? *total : 0);
    }
    return status;
}

CUresult on_device_total(CUresult (*real)(size_t *, CUdevice), const struct call *call,
                         size_t *total, CUdevice device)
{
    (void)call;
    CUresult status = real(total, device);
    if (status == CUDA_SUCCESS)
        *total = query_device_total(device, *total);
    return status;
}

/* A pointer as the pool sees it. */
struct place {
    CUdeviceptr address; /* to ask the driver about */
    bool pooled;
    bool sub_block;
    struct pool_span block;
};

static struct place place_of(CUdeviceptr address, bool pin)
{
    /* In place of a pointer that the job has freed, one that the driver cannot know. */
    enum { NOWHERE = POOL_ALIGNMENT };
    struct place place = {0};
    enum pool_place where = query_place(address, pin, &place.block);
    place.address = where == POOL_VACANT ? NOWHERE : address;
    place.sub_block = where == POOL_SUB_BLOCK;
    place.pooled = where == POOL_WHOLE || place.sub_block;
    return place;
}

CUresult on_address_range(CUresult (*real)(CUdeviceptr *, size_t *, CUdeviceptr),
                          const struct call *call, CUdeviceptr *base, size_t *size,
                          CUdeviceptr address)
{
    (void)call;
    struct place place = place_of(address, false);
    CUresult status = real(base, size, place.address);
    if (status == CUDA_SUCCESS && place.pooled) {
        if (base)
            *base = place.block.address;
        if (size)
            *size = place.block.size;
    }
    return status;
}

static void correct(const struct place *place, CUpointer_attribute attribute, void *value)
{
    if (!place->pooled || !value)
        return;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(CUdeviceptr *)value = place->block.address;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)value = place->block.size;
}

CUresult on_get_attribute(CUresult (*real)(void *, CUpointer_attribute, CUdeviceptr),
                          const struct call *call, void *value, CUpointer_attribute attribute,
                          CUdeviceptr address)
{
    (void)call;
    /* Asking for these tokens readies the block for another device's direct access. */
    if (attribute == CU_POINTER_ATTRIBUTE_P2P_TOKENS)
        place_of(address, true);
    struct place place = place_of(address, false);
    CUresult status = real(value, attribute, place.address);
    if (status == CUDA_SUCCESS)
        correct(&place, attribute, value);
    return status;
}

CUresult on_get_attributes(CUresult (*real)(unsigned, CUpointer_attribute *, void **, CUdeviceptr),
                           const struct call *call, unsigned count, CUpointer_attribute *attributes,
                           void **values, CUdeviceptr address)
{
    (void)call;
    struct place place = place_of(address, false);
    CUresult status = real(count, attributes, values, place.address);
    for (unsigned i = 0; status == CUDA_SUCCESS && i < count; i++)
        correct(&place, attributes[i], values[i]);
    return status;
}

CUresult on_set_attribute(CUresult (*real)(const void *, CUpointer_attribute, CUdeviceptr),
                          const struct call *call, const void *value, CUpointer_attribute attribute,
                          CUdeviceptr address)
{
    (void)call;
    return real(value, attribute, place_of(address, true).address);
}

CUresult on_export_ipc(CUresult (*real)(CUipcMemHandle *, CUdeviceptr), const struct call *call,
                       CUipcMemHandle *handle, CUdeviceptr address)
{
    struct place place = place_of(address, true);
    if (!place.sub_block)
        return real(handle, place.address);
    /* The handle would name the whole slab, and the importer would read the wrong bytes. */
    log_warn_once("%s is refused: memory from the arena cannot be shared with another process. "
                  "Set CUHEADROOM_ARENA=0 for this job.",
                  call->name);
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* This export names its own range, so it is right for a sub-block too. */
CUresult on_export_range(CUresult (*real)(void *, CUdeviceptr, size_t, int, unsigned long long),
                         const struct call *call, void *handle, CUdeviceptr address, size_t size,
                         int type, unsigned long long flags)
{
    (void)call;
    /* Callers widen the range to whole pages, so it may start in a neighbour or in nothing. */
    place_of(address, true);
    place_of(address + size - 1, true);
    return real(handle, address, size, type, flags);
}
