#include "tests/jobs/common/memory.h"

#include "tests/jobs/common/card.h"

#include <string.h>

/* Arrays and pitched blocks have rows of this many bytes, so that 1 GiB is within every card's
 * limits on width and height. */
#define ROW_BYTES (64 * KIB)
#define ELEMENT_BYTES (4 * sizeof(float))

void *memory_try(size_t size)
{
    void *block = NULL;
    return RUNTIME_GRANTS(cudaMalloc, &block, size) ? block : NULL;
}

void *memory_get(size_t size)
{
    void *block = NULL;
    RUNTIME(cudaMalloc, &block, size);
    return block;
}

void memory_churn(size_t size)
{
    enum { ROUNDS = 4 };
    for (int round = 0; round < ROUNDS; round++)
        RUNTIME(cudaFree, memory_get(size));
}

CUmemAllocationProp memory_on_card(void)
{
    if (!card_attribute(CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED))
        job_stop(JOB_SKIPPED, "this card has no cuMemCreate");
    return (CUmemAllocationProp){
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = card_current()},
    };
}

CUdeviceptr memory_map(CUmemGenericAllocationHandle handle, size_t size)
{
    CUdeviceptr address = 0;
    CUmemAccessDesc access = {.location = memory_on_card().location,
                              .flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    DRIVER(cuMemAddressReserve, &address, size, 0, 0, 0);
    DRIVER(cuMemMap, address, size, 0, handle, 0);
    DRIVER(cuMemSetAccess, address, size, &access, 1);
    return address;
}

static bool take_malloc(size_t size)
{
    return memory_try(size) != NULL;
}

static bool create_and_map(CUmemGenericAllocationHandle *handle, size_t size)
{
    CUmemAllocationProp properties = memory_on_card();
    if (!DRIVER_GRANTS(cuMemCreate, handle, size, &properties, 0))
        return false;
    memory_map(*handle, size);
    return true;
}

/* PyTorch's expandable segments keep each handle. */
static bool take_expandable(size_t size)
{
    CUmemGenericAllocationHandle handle = 0;
    return create_and_map(&handle, size);
}

/* Others release it at once, and the mapping keeps the memory alive. */
static bool take_mapped(size_t size)
{
    CUmemGenericAllocationHandle handle = 0;
    if (!create_and_map(&handle, size))
        return false;
    DRIVER(cuMemRelease, handle);
    return true;
}

static bool take_async(size_t size)
{
    void *block = NULL;
    return RUNTIME_GRANTS(cudaMallocAsync, &block, size, NULL);
}

static bool take_pitch(size_t size)
{
    void *block = NULL;
    size_t pitch = 0;
    return RUNTIME_GRANTS(cudaMallocPitch, &block, &pitch, ROW_BYTES, size / ROW_BYTES);
}

static CUDA_ARRAY3D_DESCRIPTOR shape_of(size_t size)
{
    return (CUDA_ARRAY3D_DESCRIPTOR){.Width = ROW_BYTES / ELEMENT_BYTES,
                                     .Height = size / ROW_BYTES,
                                     .Format = CU_AD_FORMAT_FLOAT,
                                     .NumChannels = 4};
}

static bool take_array(size_t size)
{
    CUarray array = NULL;
    CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(size);
    CUDA_ARRAY_DESCRIPTOR flat = {shape.Width, shape.Height, shape.Format, shape.NumChannels};
    return DRIVER_GRANTS(cuArrayCreate, &array, &flat);
}

static bool take_array3d(size_t size)
{
    CUarray array = NULL;
    CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(size);
    return DRIVER_GRANTS(cuArray3DCreate, &array, &shape);
}

static bool take_mipmap(size_t size)
{
    CUmipmappedArray array = NULL;
    CUDA_ARRAY3D_DESCRIPTOR shape = shape_of(size);
    return DRIVER_GRANTS(cuMipmappedArrayCreate, &array, &shape, 1);
}

memory_way *memory_way_named(const char *name)
{
    static const struct {
        const char *name;
        memory_way *take;
    } ways[] = {
        {"malloc", take_malloc},   {"expandable", take_expandable}, {"mapped", take_mapped},
        {"async", take_async},     {"pitch", take_pitch},           {"array", take_array},
        {"array3d", take_array3d}, {"mipmap", take_mipmap},
    };
    for (size_t i = 0; i < COUNT(ways); i++)
        if (strcmp(name, ways[i].name) == 0)
            return ways[i].take;
    job_stop(JOB_MISUSED, "\"%s\" is not a way to take memory", name);
}

size_t memory_fill(memory_way *take, size_t smallest)
{
    size_t taken = 0;
    for (size_t piece = GIB; piece >= smallest; piece /= 2)
        while (take(piece))
            taken += piece;
    return taken;
}

void memory_stamp(void *block, size_t size, unsigned char stamp)
{
    RUNTIME(cudaMemcpy, block, &stamp, 1, cudaMemcpyHostToDevice);
    RUNTIME(cudaMemcpy, (char *)block + size - 1, &stamp, 1, cudaMemcpyHostToDevice);
    RUNTIME(cudaDeviceSynchronize);
}

bool memory_has_stamp(const void *block, size_t size, unsigned char stamp)
{
    unsigned char first = 0;
    unsigned char last = 0;
    RUNTIME(cudaMemcpy, &first, block, 1, cudaMemcpyDeviceToHost);
    RUNTIME(cudaMemcpy, &last, (const char *)block + size - 1, 1, cudaMemcpyDeviceToHost);
    return first == stamp && last == stamp;
}
