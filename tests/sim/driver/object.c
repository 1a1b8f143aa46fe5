#include "tests/sim/driver/object.h"

#include "tests/sim/driver/context.h"
#include "tests/sim/driver/device.h"
#include "tests/sim/driver/work.h"

#include <stdlib.h>
#include <utlist.h>

/* Long enough for a stale handle to be caught, and short enough for a soak test. */
enum { MAX_LINGERING = 4096 };

static struct object *homeless, *lingering;
static size_t lingering_count;

static struct object **home_of(const struct object *object)
{
    return object->context ? &object->context->owner->objects : &homeless;
}

void *object_new(enum object_type type, size_t size, CUcontext context, size_t cost)
{
    if (cost && device_take(context->device, cost) != CUDA_SUCCESS)
        return NULL;
    struct object *object = sim_alloc(size);
    *object = (struct object){.type = type, .context = context, .cost = cost};
    DL_APPEND(*home_of(object), object);
    return object;
}

CUresult object_check(const void *handle, enum object_type type)
{
    const struct object *object = handle;
    return object && object->type == type ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

void object_destroy(void *handle)
{
    struct object *object = handle;
    object->type = 0;
    DL_DELETE(*home_of(object), object);
    if (object->end)
        object->end(object);
    if (object->cost)
        device_give(object->context->device, object->cost);

    /* Pending work may still point at a stream that was destroyed. */
    for (; lingering_count > MAX_LINGERING && !work_pending; lingering_count--) {
        struct object *oldest = lingering;
        DL_DELETE(lingering, oldest);
        free(oldest);
    }
    DL_APPEND(lingering, object);
    lingering_count++;
}

CUresult object_release(void *handle, enum object_type type)
{
    TRY(object_check(handle, type));
    object_destroy(handle);
    return CUDA_SUCCESS;
}
