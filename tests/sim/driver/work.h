/*
 * Streams, and the work that is pending in them. All of this needs the lock.
 *
 * The driver has no thread. Work runs at once when nothing holds it up, and otherwise inside the
 * first call to the driver after it is due. Either way it takes effect only when it ends.
 */
#pragma once

#include "tests/sim/driver/object.h"

struct CUstream_st {
    struct object object;
    unsigned flags;
    int priority;
    unsigned long long id;
    bool legacy;
    const struct thread *thread; /* whose per-thread default stream this is, or NULL */
    uint64_t capture;            /* the id of the last capture that it was part of */
    uint64_t busy;               /* for work_advance */
    CUstream next_default;
};

CUresult stream_create(CUcontext context, CUstream *stream, unsigned flags, int priority);

/* Checks a handle, and turns a default stream's into the stream of `current` that it means. */
CUresult stream_resolve(CUcontext current, CUstream *stream);

/* The same, for a call that adds work: that must also suit the captures in progress. */
CUresult stream_for_work(CUcontext current, CUstream *stream);

enum work_kind {
    WORK_NOTHING,
    WORK_INCREMENT, /* the word at `to` */
    WORK_SET,       /* `bytes` at `to`, to the low `width` bytes of `value` */
    WORK_WAIT_FOR,  /* the word at `to` to be other than 0 */
    WORK_COPY,
    WORK_CALL,
    WORK_FREE,
};

struct work {
    enum work_kind kind;
    bool is_kernel; /* it faults on memory that its context cannot reach */
    CUdeviceptr to, from;
    size_t bytes;
    uint32_t value, width, milliseconds;
    CUhostFn function;
    void *data;
    uint64_t after;  /* it waits for the work with this number, in any stream */
    uint64_t serial; /* of the block at `to` when it was submitted */
};

/* How many items are pending. Can be read without the lock. */
extern atomic_size_t work_pending;

/* Adds work to a stream, or to its capture. Returns its number, or 0 if it is not pending. */
uint64_t work_submit(CUstream stream, const struct work *work);

/* Makes a stream wait for all that is pending in a context. Returns the last number, or 0. */
uint64_t work_follow(CUstream stream, CUcontext context);

/* Runs what is due. It drops the lock around host functions. */
void work_advance(void);

/* Does the work's effect now. */
void work_run(CUcontext context, const struct work *work);

enum wait_scope {
    WAIT_NUMBER,  /* one item; the subject points at its number */
    WAIT_STREAM,  /* a stream; the legacy one stands for all blocking streams too */
    WAIT_CONTEXT, /* a context, and the green ones that it owns */
    WAIT_USERS,   /* every context that can reach a context's memory */
};

/* The number of the last pending item in scope, or 0. */
uint64_t work_last(enum wait_scope scope, const void *subject);

/* Waits, without the lock, for what is pending in scope now. */
void work_wait(enum wait_scope scope, const void *subject);

/* A real free waits with the context locked, which holds up other threads' launches. */
void work_wait_to_free(CUcontext owner);
void work_wait_to_launch(CUcontext context);

/* Drops the work of a context that is ending. Its frees still happen. */
void work_cancel(CUcontext context);

double work_now_ms(void);
