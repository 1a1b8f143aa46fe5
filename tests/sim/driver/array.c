/* Arrays and mipmapped arrays. They take memory, but hold no contents. */
#include "tests/sim/driver/capture.h"
#include "tests/sim/driver/context.h"
#include "tests/sim/driver/memory.h"

/* The largest extent that a card allows. It also keeps every product within 64 bits. */
enum { MAX_EXTENT = 131072 };

struct CUarray_st {
    struct object object;
    CUDA_ARRAY3D_DESCRIPTOR shape;
};

static size_t channel_bytes(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
        return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        return 0;
    }
}

/* Rows are padded, so an array costs more than the product of its extents. */
static size_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    if (shape->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING))
        return 0;
    bool layered = shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    size_t element = channel_bytes(shape->Format) * shape->NumChannels, bytes = 0;
    size_t longest = larger(larger(shape->Width, shape->Height), layered ? 0 : shape->Depth);
    for (unsigned level = 0; level < larger(levels, 1) && longest >> level; level++)
        bytes += round_up(larger(shape->Width >> level, 1) * element, 64) *
                 larger(shape->Height >> level, 1) *
                 larger(shape->Depth >> (layered ? 0 : level), 1);
    return memory_rounded(bytes);
}

static void end_array(void *array)
{
    (void)array;
    totals.blocks--;
}

static CUresult create(CUcontext context, enum object_type type, CUarray *result,
                       const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    REQUIRE(result && shape && shape->Width && channel_bytes(shape->Format));
    REQUIRE(shape->NumChannels == 1 || shape->NumChannels == 2 || shape->NumChannels == 4);
    REQUIRE(larger(larger(shape->Width, shape->Height), shape->Depth) <= MAX_EXTENT);
    TRY(capture_forbid("cuArrayCreate"));
    CUarray array = object_new(type, sizeof *array, context, array_bytes(shape, levels));
    if (!array)
        return CUDA_ERROR_OUT_OF_MEMORY;
    array->shape = *shape;
    array->object.end = end_array;
    totals.blocks++;
    *result = array;
    return CUDA_SUCCESS;
}

static CUresult destroy(CUarray array, enum object_type type)
{
    TRY(object_check(array, type));
    TRY(memory_before_free(array->object.context->owner, "cuArrayDestroy"));
    return object_release(array, type);
}

CUresult cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *flat)
{
    ENTER(cuArrayCreate_v2, NEEDS_CONTEXT);
    REQUIRE(flat);
    CUDA_ARRAY3D_DESCRIPTOR shape = {flat->Width,  flat->Height,      0,
                                     flat->Format, flat->NumChannels, 0};
    return create(call.context, OBJECT_ARRAY, array, &shape, 1);
}

CUresult cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    ENTER(cuArray3DCreate_v2, NEEDS_CONTEXT);
    return create(call.context, OBJECT_ARRAY, array, shape, 1);
}

CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *shape, CUarray array)
{
    ENTER(cuArray3DGetDescriptor_v2, NEEDS_CONTEXT);
    TRY(object_check(array, OBJECT_ARRAY));
    REQUIRE(shape);
    *shape = array->shape;
    return CUDA_SUCCESS;
}

CUresult cuArrayDestroy(CUarray array)
{
    ENTER(cuArrayDestroy, NEEDS_CONTEXT);
    return destroy(array, OBJECT_ARRAY);
}

CUresult cuMipmappedArrayCreate(CUmipmappedArray *mipmap, const CUDA_ARRAY3D_DESCRIPTOR *shape,
                                unsigned levels)
{
    ENTER(cuMipmappedArrayCreate, NEEDS_CONTEXT);
    REQUIRE(mipmap);
    CUarray array;
    TRY(create(call.context, OBJECT_MIPMAP, &array, shape, levels));
    *mipmap = (CUmipmappedArray)array;
    return CUDA_SUCCESS;
}

CUresult cuMipmappedArrayDestroy(CUmipmappedArray mipmap)
{
    ENTER(cuMipmappedArrayDestroy, NEEDS_CONTEXT);
    return destroy((CUarray)mipmap, OBJECT_MIPMAP);
}
