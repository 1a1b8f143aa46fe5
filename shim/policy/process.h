/* What is true of the whole process, and of the calling thread. No lock guards either. */
#pragma once

#include "shim/base/library.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

enum { DEVICE_CURRENT = -1 };

/* On whose behalf a call is made. */
struct origin {
    const char *call;     /* the hooked function's name */
    enum library library; /* LIBRARY_NONE for the job */
    const void *code;     /* an address in that library, or NULL */
};

struct thread {
    /* Above 0, a driver call is the shim's own or part of one being handled: only forward it. */
    unsigned inside;
    /* The constructors and convolutions that the thread is in, and the outermost's origin. */
    unsigned depth;
    unsigned constructing;
    size_t library_bytes; /* allocated since the outermost constructor began */
    const struct origin *outer;
    /* The driver ran out of memory during that call, for a request of this size if known. */
    bool starved;
    size_t starved_bytes;
    int starved_device;
    bool has_convolved;
    /* Who called the cudaMalloc in progress, and whether it has reached a hook of the driver's. */
    const void *runtime_caller;
    bool reached;
    /* The context that was current last time. Only a guess, until checked under its card's lock. */
    struct context *context;
    unsigned long long context_id;
};

enum process_state {
    PROCESS_UNSTARTED,
    PROCESS_ACTIVE,
    PROCESS_FORKED, /* from one that had a context: only failures are still explained */
    PROCESS_DISABLED,
};

struct process {
    _Atomic enum process_state state;
    atomic_bool has_cards;
    atomic_bool has_failed; /* something has been explained, or waits to be */
    atomic_bool exiting;
    /* Memory may be in use by work that waiting for its own context does not cover. */
    atomic_bool has_peers;
    /* The shim failed to note such a context, and so can never tell when a sub-block is unused. */
    atomic_bool has_unknown_peers;
    atomic_bool has_green_contexts;
    /* Managed memory is in use: the driver may have more to give than it shows. */
    atomic_bool has_managed;
    atomic_uint captures; /* stream captures in progress */
};

extern struct process process;
extern _Thread_local struct thread this_thread __attribute__((tls_model("initial-exec")));

/* Reads the settings, at the first call of a hook. */
enum process_state process_start(void);

/* Whether a hook should do more than forward. */
static inline bool process_intercepts(bool driver_call)
{
    enum process_state state = process.state;
    if (state == PROCESS_UNSTARTED)
        state = process_start();
    if (this_thread.inside)
        return false;
    return state == PROCESS_ACTIVE || (state == PROCESS_FORKED && !driver_call);
}

/* Arranges for the shim's work at exit. Call it once the driver has started: handlers run in
 * reverse order, and the shim's thread must stop before the driver does. */
void process_watch_exit(void);

/* fork waits between these, which must not enclose a call of the driver: it may have fork handlers
 * of its own. */
void process_defer_fork(void);
void process_allow_fork(void);

/* Whether this process was forked, without exec, from the one that loaded the shim. */
bool process_is_child(void);

/* Whether the job has loaded an allocator that empties its cache and asks again when refused. */
bool process_has_retrying_allocator(void);
