/* What each kind of hook in table.def does. A kind takes the real function, the call and the call's
 * arguments. It only translates, and leaves every decision to shim/requests.
 *
 * A kind that serves functions of many signatures is a macro. */
#pragma once

#include "pool/pool.h"
#include "shim/base/guard.h"
#include "shim/card/activity.h"
#include "shim/hooks/binding.h"
#include "shim/hooks/nccl_id.h"
#include "shim/hooks/parameters.h"
#include "shim/report/explain.h"
#include "shim/requests/admission.h"
#include "shim/requests/alloc.h"
#include "shim/requests/capture.h"
#include "shim/requests/failure.h"
#include "shim/requests/library_call.h"
#include "shim/requests/process.h"
#include "shim/requests/rescue.h"
#include "shim/requests/tracking.h"

#include <cuda.h>

struct call {
    const char *name;
    const void *caller;
    const void *real;
    enum library library; /* that the function is in */
};

/* Behind the runtime, a driver's hook would only ever see that as its caller. */
static inline const void *true_caller(const struct call *call)
{
    return this_thread.runtime_caller ? this_thread.runtime_caller : call->caller;
}

/* Whose a driver call is: a library's inside its constructor or from its code, else the job's. */
static inline struct origin origin_of_driver_call(const struct call *call)
{
    if (this_thread.constructing)
        return (struct origin){call->name, this_thread.outer->library, this_thread.outer->code,
                               CALLER_OTHER};
    const void *caller = true_caller(call);
    const struct binding *owner = binding_owner(caller);
    return (struct origin){call->name, owner->library, caller, owner->requester};
}

static inline struct origin origin_of_library_call(const struct call *call)
{
    return (struct origin){call->name, call->library, call->real, CALLER_OTHER};
}

/* A request for `size` bytes on the current device. */
static inline struct allocation allocation_of(const struct call *call, size_t size,
                                              CUresult (*attempt)(struct allocation *))
{
    return (struct allocation){origin_of_driver_call(call), size, pool_round(size), DEVICE_CURRENT,
                               .attempt = attempt};
}

/* The card that memory in that place is on, or a negative number. */
static inline CUdevice device_at(const CUmemLocation *location)
{
    /* Since CUDA 13.4: a part of a card. `id` then has a byte for the card, and one for the part.
     */
    enum { DEVICE_LOCALITY_DOMAIN = 6 };
    if ((int)location->type == DEVICE_LOCALITY_DOMAIN)
        return *(const unsigned char *)&location->id;
    return location->type == CU_MEM_LOCATION_TYPE_DEVICE ? location->id : -1;
}

#define FIRST(first, ...) first

/* Declares a kind for the driver's functions that take these parameters. */
#define KIND(name, ...) \
    CUresult name(CUresult (*real)(__VA_ARGS__), const struct call *, __VA_ARGS__)

/* proc_address.c */
KIND(on_get_proc_address, const char *, void **, int, cuuint64_t);
KIND(on_get_proc_address_v2, const char *, void **, int, cuuint64_t, void *);

/* memory.c */
KIND(on_alloc, CUdeviceptr *, size_t);
KIND(on_alloc_pitch, CUdeviceptr *, size_t *, size_t, size_t, unsigned);
KIND(on_alloc_managed, CUdeviceptr *, size_t, unsigned);
KIND(on_free, CUdeviceptr);
KIND(on_create, CUmemGenericAllocationHandle *, size_t, const CUmemAllocationProp *,
     unsigned long long);
KIND(on_retain, CUmemGenericAllocationHandle *, void *);
KIND(on_map, CUdeviceptr, size_t, size_t, CUmemGenericAllocationHandle, unsigned long long);
KIND(on_unmap, CUdeviceptr, size_t);
int on_runtime_alloc(int (*real)(void **, size_t), const struct call *, void **, size_t);
int on_nccl_alloc(int (*real)(void **, size_t), const struct call *, void **, size_t);

/* arrays.c */
KIND(on_array, CUarray *, const CUDA_ARRAY_DESCRIPTOR *);
KIND(on_array_3d, CUarray *, const CUDA_ARRAY3D_DESCRIPTOR *);
KIND(on_mipmap, CUmipmappedArray *, const CUDA_ARRAY3D_DESCRIPTOR *, unsigned);

/* stream_ordered.c */
KIND(on_alloc_async, CUdeviceptr *, size_t, CUstream);
KIND(on_alloc_from_pool, CUdeviceptr *, size_t, CUmemoryPool, CUstream);
KIND(on_free_async, CUdeviceptr, CUstream);
KIND(on_pool_create, CUmemoryPool *, const CUmemPoolProps *);
KIND(on_pool_trim, CUmemoryPool, size_t);
KIND(on_pool_destroy, CUmemoryPool);
KIND(on_graph_launch, CUgraphExec, CUstream);

/* pointers.c */
KIND(on_memory_info, size_t *, size_t *);
KIND(on_device_total, size_t *, CUdevice);
KIND(on_address_range, CUdeviceptr *, size_t *, CUdeviceptr);
KIND(on_get_attribute, void *, CUpointer_attribute, CUdeviceptr);
KIND(on_get_attributes, unsigned, CUpointer_attribute *, void **, CUdeviceptr);
KIND(on_set_attribute, const void *, CUpointer_attribute, CUdeviceptr);
KIND(on_export_ipc, CUipcMemHandle *, CUdeviceptr);
KIND(on_export_range, void *, CUdeviceptr, size_t, int, unsigned long long);

/* contexts.c */
KIND(on_init, unsigned);
KIND(on_peer_access, CUcontext, unsigned);
KIND(on_green_context, void **, void *, CUdevice, unsigned);
KIND(on_context_destroy, CUcontext);
KIND(on_context_detach, CUcontext);
KIND(on_primary_release, CUdevice);
KIND(on_primary_reset, CUdevice);
KIND(on_stream_destroy, CUstream);
KIND(on_capture_end, CUstream, CUgraph *);

/* cudnn_queries.c. The descriptors come in a different order in each. */
#define QUERY_KIND(name)                                                         \
    int name(int (*real)(void *, void *, void *, void *, void *, int, size_t *), \
             const struct call *, void *, void *, void *, void *, void *, int, size_t *)
QUERY_KIND(on_forward_query);
QUERY_KIND(on_backward_data_query);
QUERY_KIND(on_backward_filter_query);
int on_backend_attribute(int (*real)(void *, int, int, int64_t, int64_t *, void *),
                         const struct call *, void *, int, int, int64_t, int64_t *, void *);

/* A call that the driver's hooks will see as this one's caller's. */
#define on_behalf(real, call, ...)                      \
    __extension__({                                     \
        const void *outer = this_thread.runtime_caller; \
        this_thread.runtime_caller = true_caller(call); \
        int behalf_status = real(__VA_ARGS__);          \
        this_thread.runtime_caller = outer;             \
        behalf_status;                                  \
    })

/* The driver's own hook decides what becomes of the pointer, whoever frees it. */
#define on_runtime_free(real, call, pointer) ((void)(call), real(pointer))

/* A call that is hooked only so that its failure in a forked child is seen, as every hook's is. */
#define on_first_use(real, call, ...) ((void)(call), real(__VA_ARGS__))

#define on_capture_begin(real, call, ...)                             \
    __extension__({                                                   \
        (void)(call);                                                 \
        capture_prepare();                                            \
        CUresult status = real(__VA_ARGS__);                          \
        capture_begun(FIRST(__VA_ARGS__, 0), status == CUDA_SUCCESS); \
        status;                                                       \
    })

#define ENDS_HOLDING(kind, real, call, thing)                                          \
    __extension__({                                                                    \
        (void)(call);                                                                  \
        struct tracked tracked = tracking_find(holding_key(kind, (uintptr_t)(thing))); \
        __auto_type status = real(thing);                                              \
        if (status == 0)                                                               \
            tracking_drop(tracked);                                                    \
        status;                                                                        \
    })

#define on_array_destroy(real, call, array) ENDS_HOLDING(HOLDING_ARRAY, real, call, array)
#define on_release(real, call, handle) ENDS_HOLDING(HOLDING_PHYSICAL, real, call, handle)
int on_destructor(int (*real)(void *), const struct call *call, void *handle); /* memory.c */

/* A call that takes memory inside the driver. shim/requests/rescue.c says if it is made again. */
#define RESCUED(when, device, real, call, ...)                                            \
    __extension__({                                                                       \
        CUresult status = real(__VA_ARGS__);                                              \
        if (__builtin_expect(status == CUDA_ERROR_OUT_OF_MEMORY, 0)) {                    \
            struct rescue rescue = {origin_of_driver_call(call), device, .repeat = when}; \
            struct guard guard = guard_enter();                                           \
            while (rescue_again(&rescue, status))                                         \
                status = real(__VA_ARGS__);                                               \
            guard_leave(guard);                                                           \
        }                                                                                 \
        status;                                                                           \
    })

#define on_repeatable(...) RESCUED(REPEAT_ALWAYS, DEVICE_CURRENT, __VA_ARGS__)
#define on_context_create(real, call, ...)                                                      \
    failure_unless_context(origin_of_driver_call(call), LAST_ARGUMENT,                          \
                           admission_pass(LAST_ARGUMENT)                                        \
                               ? RESCUED(REPEAT_ALWAYS, LAST_ARGUMENT, real, call, __VA_ARGS__) \
                               : CUDA_ERROR_OUT_OF_MEMORY)
#define on_launch(...) \
    (activity_note_work(), RESCUED(REPEAT_UNLESS_CAPTURE, DEVICE_CURRENT, __VA_ARGS__))
#define on_constructor(real, call, ...)                                          \
    __extension__({                                                              \
        struct origin origin = origin_of_library_call(call);                     \
        struct construction construction;                                        \
        int status;                                                              \
        constructor_begin(&construction, &origin);                               \
        do                                                                       \
            status = real(__VA_ARGS__);                                          \
        while (constructor_again(&construction, status, FIRST(__VA_ARGS__, 0))); \
        status;                                                                  \
    })

/* It waits for every rank, so nothing is held open for it, and it is never repeated. */
#define on_communicator(real, call, ...)                       \
    __extension__({                                            \
        struct origin origin = origin_of_library_call(call);   \
        unsigned starvations = failure_starvations();          \
        int status = real(__VA_ARGS__);                        \
        failure_of_communicator(&origin, status, starvations); \
        status;                                                \
    })

#define on_convolution(real, call, ...)                      \
    __extension__({                                          \
        struct origin origin = origin_of_library_call(call); \
        library_call_begin(&origin);                         \
        int status = real(__VA_ARGS__);                      \
        convolution_end(&origin, status);                    \
        status;                                              \
    })
