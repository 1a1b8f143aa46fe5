#include "tests/sim/driver/device.h"

#include "tests/sim/driver/cards.h"
#include "tests/sim/driver/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static int visible[MAX_CARDS];
static int visible_count;

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

int device_card(CUdevice device)
{
    return visible[device];
}

CUresult device_take(CUdevice device, size_t bytes)
{
    if (bytes && !cards_take(visible[device], bytes)) {
        ordered_trim_all(device);
        if (!cards_take(visible[device], bytes)) {
            totals.refusals++;
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
    }
    managed_evict(device);
    return CUDA_SUCCESS;
}

void device_give(CUdevice device, size_t bytes)
{
    if (bytes)
        cards_give(visible[device], bytes);
}

/* An index, or the start of exactly one card's UUID. Otherwise -1. */
static int card_named(const char *name, size_t length)
{
    char *end;
    long index = strtol(name, &end, 10);
    if (length && end == name + length)
        return index >= 0 && index < config.cards ? (int)index : -1;
    int found = -1, matches = 0;
    for (int card = 0; card < config.cards; card++) {
        char uuid[UUID_TEXT_SIZE];
        config_uuid_text(card, uuid);
        if (length > strlen("GPU-") && !strncasecmp(uuid, name, length)) {
            found = card;
            matches++;
        }
    }
    return matches == 1 ? found : -1;
}

/* As with the real driver, the list ends at its first invalid item, and a repeat is an error. */
static CUresult choose_visible(const char *list)
{
    for (visible_count = 0; visible_count < config.cards && (!list || *list); visible_count++) {
        size_t length = list ? strcspn(list, ",") : 0;
        int card = list ? card_named(list, length) : visible_count;
        if (card < 0)
            break;
        for (int i = 0; i < visible_count; i++)
            if (visible[i] == card)
                return CUDA_ERROR_INVALID_DEVICE;
        visible[visible_count] = card;
        if (list)
            list += length + (list[length] == ',');
    }
    return visible_count ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

static void shut_down(void)
{
    if (phase == PHASE_READY)
        phase = PHASE_SHUT_DOWN;
}

CUresult cuInit(unsigned flags)
{
    ENTER(cuInit, phase == PHASE_NEW ? NEEDS_NOTHING : NEEDS_INIT);
    REQUIRE(flags == 0);
    CUresult status = CUDA_SUCCESS;
    sim_lock();
    if (phase == PHASE_NEW) {
        status = choose_visible(getenv("CUDA_VISIBLE_DEVICES"));
        if (status == CUDA_SUCCESS) {
            cards_join();
            if (config.shutdown)
                atexit(shut_down);
            phase = PHASE_READY;
        }
    }
    sim_unlock();
    return status;
}

CUresult cuDriverGetVersion(int *version)
{
    ENTER(cuDriverGetVersion, NEEDS_NOTHING);
    REQUIRE(version);
    *version = config.version;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER(cuDeviceGetCount, NEEDS_INIT);
    REQUIRE(count);
    *count = visible_count;
    return CUDA_SUCCESS;
}

static CUresult check_query(const void *answer, CUdevice device)
{
    REQUIRE(answer);
    return device_check(device);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER(cuDeviceGet, NEEDS_INIT);
    TRY(check_query(device, ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    ENTER(cuDeviceGetName, NEEDS_INIT);
    TRY(check_query(size > 0 ? name : NULL, device));
    snprintf(name, (size_t)size, CARD_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    ENTER(cuDeviceGetUuid_v2, NEEDS_INIT);
    TRY(check_query(uuid, device));
    memcpy(uuid, config.uuid[visible[device]], sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    ENTER(cuDeviceTotalMem_v2, NEEDS_INIT);
    TRY(check_query(bytes, device));
    *bytes = config.total[visible[device]];
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device)
{
    ENTER(cuDeviceGetPCIBusId, NEEDS_INIT);
    TRY(check_query(size > 0 ? id : NULL, device));
    snprintf(id, (size_t)size, CARD_BUS_FORMAT, visible[device] + 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *device, const char *id)
{
    ENTER(cuDeviceGetByPCIBusId, NEEDS_INIT);
    REQUIRE(device && id && strchr(id, ':'));
    long bus = strtol(strchr(id, ':') + 1, NULL, 16);
    for (*device = 0; *device < visible_count; ++*device)
        if (visible[*device] + 1 == bus)
            return CUDA_SUCCESS;
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer)
{
    ENTER(cuDeviceCanAccessPeer, NEEDS_INIT);
    TRY(check_query(can, device));
    TRY(device_check(peer));
    *can = device != peer;
    return CUDA_SUCCESS;
}

#define ATTRIBUTE(name) [CU_DEVICE_ATTRIBUTE_##name]

/* Those that are the same on every card. The rest are 0. */
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    ATTRIBUTE(MAX_THREADS_PER_BLOCK) = THREADS_PER_BLOCK,
    ATTRIBUTE(MAX_BLOCK_DIM_X) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_Y) = 1024,
    ATTRIBUTE(MAX_BLOCK_DIM_Z) = 64,
    ATTRIBUTE(MAX_GRID_DIM_X) = INT32_MAX,
    ATTRIBUTE(MAX_GRID_DIM_Y) = 65535,
    ATTRIBUTE(MAX_GRID_DIM_Z) = 65535,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK) = 48 << 10,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN) = 163 << 10,
    ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) = 164 << 10,
    ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK) = 1 << 10,
    ATTRIBUTE(TOTAL_CONSTANT_MEMORY) = 64 << 10,
    ATTRIBUTE(WARP_SIZE) = 32,
    ATTRIBUTE(MAX_PITCH) = INT32_MAX,
    ATTRIBUTE(MAX_REGISTERS_PER_BLOCK) = 65536,
    ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR) = 65536,
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR) = 32,
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR) = THREADS_PER_MULTIPROCESSOR,
    ATTRIBUTE(MULTIPROCESSOR_COUNT) = MULTIPROCESSORS,
    ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR) = 8,
    ATTRIBUTE(CLOCK_RATE) = 1410000,
    ATTRIBUTE(MEMORY_CLOCK_RATE) = 1215000,
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH) = 5120,
    ATTRIBUTE(L2_CACHE_SIZE) = 40 << 20,
    ATTRIBUTE(TEXTURE_ALIGNMENT) = 512,
    ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT) = 32,
    ATTRIBUTE(SURFACE_ALIGNMENT) = 512,
    ATTRIBUTE(MAXIMUM_TEXTURE1D_WIDTH) = 131072,
    ATTRIBUTE(MAXIMUM_TEXTURE2D_WIDTH) = 131072,
    ATTRIBUTE(MAXIMUM_TEXTURE2D_HEIGHT) = 65536,
    ATTRIBUTE(MAXIMUM_TEXTURE3D_WIDTH) = 16384,
    ATTRIBUTE(MAXIMUM_TEXTURE3D_HEIGHT) = 16384,
    ATTRIBUTE(MAXIMUM_TEXTURE3D_DEPTH) = 16384,
    ATTRIBUTE(ASYNC_ENGINE_COUNT) = 3,
    ATTRIBUTE(GPU_OVERLAP) = 1,
    ATTRIBUTE(CONCURRENT_KERNELS) = 1,
    ATTRIBUTE(CAN_MAP_HOST_MEMORY) = 1,
    ATTRIBUTE(UNIFIED_ADDRESSING) = 1,
    ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED) = 1,
    ATTRIBUTE(MANAGED_MEMORY) = 1,
    ATTRIBUTE(CONCURRENT_MANAGED_ACCESS) = 1,
    ATTRIBUTE(COOPERATIVE_LAUNCH) = 1,
    ATTRIBUTE(COOPERATIVE_MULTI_DEVICE_LAUNCH) = 1,
    ATTRIBUTE(HOST_REGISTER_SUPPORTED) = 1,
    ATTRIBUTE(DMA_BUF_SUPPORTED) = 1,
    ATTRIBUTE(HOST_NUMA_ID) = -1,
};

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER(cuDeviceGetAttribute, NEEDS_INIT);
    TRY(check_query(value, device));
    REQUIRE(attribute > 0 && attribute < CU_DEVICE_ATTRIBUTE_MAX);
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_INTEGRATED:
        *value = config.integrated;
        break;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        *value = visible[device] + 1;
        break;
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED:
        REQUIRE(config.version >= 10020);
        *value = config.vmm != VMM_NONE;
        break;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
        REQUIRE(config.version >= 11020);
        *value = 1;
        break;
    default:
        *value = attributes[attribute];
    }
    return CUDA_SUCCESS;
}
