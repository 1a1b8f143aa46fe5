/*
 * Contexts, and each thread's stack of current ones. A context's struct is never freed, and what
 * the calls without the lock read of it is atomic or never changes.
 */
#pragma once

#include "tests/sim/driver/object.h"

enum context_kind { CONTEXT_PRIMARY = 0x51b0e200, CONTEXT_CREATED, CONTEXT_GREEN };

struct CUctx_st {
    enum context_kind kind;
    CUdevice device;
    CUcontext owner; /* of its memory and objects: itself, or for a green one the primary */
    _Atomic unsigned long long id;   /* 0 while it is not alive */
    _Atomic CUresult fault;          /* sticky */
    _Atomic(struct thread *) thread; /* where a green one is current */
    unsigned references, flags;
    unsigned freeing; /* frees that are waiting for its work */
    uint32_t peers;   /* a bit for each device whose memory it may use */
    size_t hidden;    /* from cusim_take */
    size_t local;     /* bytes of local memory set aside for each thread */
    size_t limits[CU_LIMIT_MAX];
    struct object *objects;
    CUstream default_streams;
    uint64_t legacy_busy, blocking_busy; /* for work_advance */
    CUcontext next;
};

/* Alive and without a fault. Needs no lock. */
static inline CUresult context_usable(CUcontext context)
{
    if (!context || context->kind < CONTEXT_PRIMARY || context->kind > CONTEXT_GREEN)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->id && context->owner->id ? context->owner->fault
                                             : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

/* The same, but a fault is no error. */
CUresult context_alive(CUcontext context);

/* Empties the stack of a thread that is ending. */
void context_leave_all(struct thread *thread);

/* The rest need the lock. */
CUresult context_retain_primary(CUdevice device, CUcontext *context);
CUresult context_release_primary(CUdevice device);
CUcontext context_new(enum context_kind kind, CUdevice device);
void context_give_id(CUcontext context);

/* Grows the local memory of every thread to `bytes`. */
CUresult context_need_local(CUcontext context, size_t bytes);
