/*
 * What every entry point does first: count the call, fail it on request, check what it needs, and
 * take the driver's one lock. That lock guards everything that is not atomic or per thread.
 */
#pragma once

/* Declares every version of each function under its own symbol, with no renaming macros. */
#define __CUDA_API_VERSION_INTERNAL
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "tests/sim/driver/config.h"
#include "tests/sim/driver/cusim.h"

#include <stdatomic.h>

enum entry {
    ENTRY_NONE,
#define ENTRY(symbol, version) ENTRY_##symbol,
#include "tests/sim/driver/entries.def"
#undef ENTRY
    ENTRY_COUNT
};

struct entry_point {
    const char *symbol;
    int version;
    void *function;
};
extern const struct entry_point entry_points[ENTRY_COUNT];

/* Whether `name` is the entry's symbol or its base name. */
bool entry_is_named(enum entry entry, const char *name);

enum { MAX_CONTEXT_DEPTH = 64 };

/* Outlives its thread, for the sake of the counts. */
struct thread {
    CUcontext contexts[MAX_CONTEXT_DEPTH];
    int depth;
    CUstreamCaptureMode capture_mode;
    enum entry form; /* the symbol really called, from a forwarder until its target begins */
    bool per_thread; /* the call in progress is a _ptsz or _ptds form */
    _Atomic uint64_t calls[ENTRY_COUNT];
    struct thread *next;
};
struct thread *thread_self(void);

enum needs {
    NEEDS_NOTHING = 0,
    NEEDS_INIT = 1,
    NEEDS_LOCK = 2 | NEEDS_INIT,
    NEEDS_CURRENT = 4 | NEEDS_INIT, /* a current context that is alive and has had no fault */
    NEEDS_CONTEXT = NEEDS_CURRENT | NEEDS_LOCK,
};

struct call {
    CUresult status;
    bool locked;
    CUcontext context; /* the current one, or NULL */
};
struct call call_begin(enum entry entry, enum needs needs);
void call_end(const struct call *call);

#define TRY(expression)                \
    do {                               \
        CUresult tried = (expression); \
        if (tried != CUDA_SUCCESS)     \
            return tried;              \
    } while (0)

#define REQUIRE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* The first line of an entry point. Declares `call`; the lock goes with its scope. */
#define ENTER(symbol, needs)                                                                       \
    __attribute__((cleanup(call_end))) const struct call call = call_begin(ENTRY_##symbol, needs); \
    TRY(call.status)

void sim_lock(void);
void sim_unlock(void);

enum phase { PHASE_NEW, PHASE_READY, PHASE_FORKED, PHASE_SHUT_DOWN };
extern _Atomic enum phase phase;

/* The fields of struct cusim_stats. */
extern struct totals {
    _Atomic uint64_t violations, injected, refusals, contexts, waits, blocks;
} totals;

__attribute__((format(printf, 1, 2))) void sim_violation(const char *format, ...);

/* Zeroed host memory; never NULL. */
void *sim_alloc(size_t bytes);

static inline size_t round_up(size_t bytes, size_t unit)
{
    return bytes > SIZE_MAX - unit ? SIZE_MAX / unit * unit : (bytes + unit - 1) / unit * unit;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}
