/* Hooks on CUDA arrays. The driver does not say what one takes, so its size is worked out. */
#include "shim/hooks/kinds.h"

/* cuda.h's values; the later ones are newer than the oldest headers that the shim builds with. */
enum {
    FORMAT_UNORM8 = 0xc0, /* to 0xcb: 8 and 16 bits, unsigned then signed, in 1, 2 and 4 channels */
    FORMAT_NORMALISED_END = 0xcc,
    FLAG_SPARSE = 0x40,
    FLAG_DEFERRED = 0x80,
};

/* Compressed and video formats are taken for one byte a channel, which is near enough. */
static size_t channel_bytes(CUarray_format format)
{
    switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
        return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
        return 4;
    default:
        if ((int)format >= FORMAT_UNORM8 && (int)format < FORMAT_NORMALISED_END)
            return 1 + (format - FORMAT_UNORM8) / 3 % 2;
        return 1;
    }
}

/* 0 for an array that takes no memory of its own, or that cannot exist. */
static size_t array_bytes(CUDA_ARRAY3D_DESCRIPTOR shape, unsigned levels)
{
    if (shape.Flags & (FLAG_SPARSE | FLAG_DEFERRED) || shape.NumChannels > 4)
        return 0;
    bool layered = shape.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
    size_t sum = 0;
    do {
        size_t level = channel_bytes(shape.Format) * shape.NumChannels;
        if (__builtin_mul_overflow(level, shape.Width, &level) ||
            __builtin_mul_overflow(level, shape.Height ? shape.Height : 1, &level) ||
            __builtin_mul_overflow(level, shape.Depth ? shape.Depth : 1, &level) ||
            __builtin_add_overflow(sum, level, &sum))
            return 0;
        shape.Width /= 2;
        shape.Height /= 2;
        shape.Depth /= layered ? 1 : 2;
    } while (levels-- > 1 && shape.Width);
    return sum;
}

/* One of the three functions is set. */
struct array {
    struct allocation allocation;
    CUresult (*flat)(CUarray *, const CUDA_ARRAY_DESCRIPTOR *);
    CUresult (*solid)(CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *);
    CUresult (*mipmapped)(CUmipmappedArray *, const CUDA_ARRAY3D_DESCRIPTOR *, unsigned);
    void *handle;
    const void *shape;
    unsigned levels;
};

static CUresult attempt_array(struct allocation *allocation)
{
    const struct array *a = (struct array *)allocation;
    CUresult status;
    if (a->flat)
        status = a->flat(a->handle, a->shape);
    else if (a->solid)
        status = a->solid(a->handle, a->shape);
    else
        status = a->mipmapped(a->handle, a->shape, a->levels);
    if (status == CUDA_SUCCESS)
        allocation->key = holding_key(HOLDING_ARRAY, (uintptr_t) * (void **)a->handle);
    return status;
}

static CUresult create(const struct call *call, struct array array,
                       const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    size_t size = shape && array.handle ? array_bytes(*shape, array.levels) : 0;
    array.allocation = allocation_of(call, size, attempt_array);
    return size ? alloc_unpooled(&array.allocation) : attempt_array(&array.allocation);
}

CUresult on_array(CUresult (*real)(CUarray *, const CUDA_ARRAY_DESCRIPTOR *),
                  const struct call *call, CUarray *handle, const CUDA_ARRAY_DESCRIPTOR *shape)
{
    if (!shape)
        return real(handle, shape);
    CUDA_ARRAY3D_DESCRIPTOR solid = {.Width = shape->Width,
                                     .Height = shape->Height,
                                     .Format = shape->Format,
                                     .NumChannels = shape->NumChannels};
    return create(call, (struct array){.flat = real, .handle = handle, .shape = shape}, &solid);
}

CUresult on_array_3d(CUresult (*real)(CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *),
                     const struct call *call, CUarray *handle, const CUDA_ARRAY3D_DESCRIPTOR *shape)
{
    return create(call, (struct array){.solid = real, .handle = handle, .shape = shape}, shape);
}

CUresult on_mipmap(CUresult (*real)(CUmipmappedArray *, const CUDA_ARRAY3D_DESCRIPTOR *, unsigned),
                   const struct call *call, CUmipmappedArray *handle,
                   const CUDA_ARRAY3D_DESCRIPTOR *shape, unsigned levels)
{
    struct array array = {.mipmapped = real, .handle = handle, .shape = shape, .levels = levels};
    return create(call, array, shape);
}
