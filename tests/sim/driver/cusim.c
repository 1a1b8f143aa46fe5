/* The part of cusim.h that is about memory and contexts. */
#include "tests/sim/driver/cards.h"
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/device.h"

CUresult cusim_take(size_t bytes)
{
    ENTER(NONE, NEEDS_CONTEXT);
    TRY(device_take(call.context->device, bytes));
    call.context->owner->hidden += bytes;
    return CUDA_SUCCESS;
}

void cusim_give(size_t bytes)
{
    const struct call call = call_begin(ENTRY_NONE, NEEDS_CONTEXT);
    if (call.status == CUDA_SUCCESS) {
        CUcontext owner = call.context->owner;
        bytes = smaller(bytes, owner->hidden);
        owner->hidden -= bytes;
        device_give(owner->device, bytes);
    }
    call_end(&call);
}

void cusim_poison(CUresult status)
{
    const struct call call = call_begin(ENTRY_NONE, NEEDS_CURRENT);
    if (call.status == CUDA_SUCCESS)
        call.context->owner->fault = status;
}

static int card_of(CUdevice device)
{
    if (phase == PHASE_NEW || device_check(device) != CUDA_SUCCESS)
        sim_die("device %d is not valid, or cuInit has not been called", device);
    return device_card(device);
}

size_t cusim_free_bytes(CUdevice device)
{
    return cards_free(card_of(device));
}

size_t cusim_process_bytes(CUdevice device)
{
    return cards_own(card_of(device));
}

size_t cusim_size(const char *name, size_t default_mib)
{
    return config_number(name, default_mib) * MIB;
}
