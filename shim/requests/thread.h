/* What is true of the calling thread, and on whose behalf it calls. */
#pragma once

#include "shim/base/library.h"
#include "shim/rules/probe.h"

#include <stdbool.h>
#include <stddef.h>

enum { DEVICE_CURRENT = -1 };

struct origin {
    const char *call;     /* the hooked function's name */
    enum library library; /* LIBRARY_NONE for the job */
    const void *code;     /* an address in that library, or NULL */
    enum caller caller;   /* which part of the job */
};

struct thread {
    /* Above 0 whenever the thread may hold a lock of the shim's. A call that arrives then is the
     * shim's own, part of one being handled, or a signal handler's: only forward it. */
    unsigned inside;
    /* The constructors and convolutions that the thread is in, and the outermost's origin. */
    unsigned depth;
    unsigned constructing;
    size_t library_bytes; /* allocated since the outermost constructor began */
    const struct origin *outer;
    /* The driver ran out of memory during that call, for a request of this size if known. */
    bool starved;
    size_t starved_bytes;
    bool barred;       /* or it would make no context, for some other reason */
    int failed_device; /* for either */
    bool has_convolved;
    struct probes probes;
    /* Who made the runtime's call in progress, and whether it has reached a hook of the driver's.
     */
    const void *runtime_caller;
    bool reached;
};

extern _Thread_local struct thread this_thread __attribute__((tls_model("initial-exec")));
