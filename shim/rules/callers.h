/* Who is asking, and how each is treated. Pure.
 *
 * A caller is known by the file of the code that makes a call, never by what else is loaded: a JAX
 * job may import torch for its data loader. docs/how-it-works.md says how to add one. */
#pragma once

#include "shim/base/frameworks.h"
#include "shim/base/settings.h"

#include <stdbool.h>

/* The job's allocators. NVIDIA's libraries are not among them: see shim/base/library.h. */
enum caller {
    CALLER_OTHER,
    CALLER_PYTORCH,
    CALLER_XLA,
    CALLER_CUPY,
    CALLER_TENSORFLOW,
    CALLER_COUNT
};

/* "PyTorch", or NULL for CALLER_OTHER. */
const char *caller_name(enum caller caller);

/* Whose code is in the file at `path`, when it asks for memory or only asks how much there is. */
enum caller caller_of_request(const char *path);
enum caller caller_of_query(const char *path);

/* What a caller may take at the first asking. */
enum allowance {
    ALLOW_OFFER,        /* what leaves the reserve whole */
    ALLOW_ALL_BUT_HALF, /* what leaves half of it */
    ALLOW_ALL,
};

/* All zeroes is how a caller of which nothing is known is treated. */
struct treatment {
    enum allowance allowance;
    bool retries;   /* when refused, it empties its cache and asks again */
    bool askable;   /* it can be asked to empty that cache for another */
    bool sees_half; /* it is shown the card less half the reserve, whatever else happens */
    /* Whatever the settings: see probe.h. */
    bool asks_again;       /* a first refusal is never the end */
    bool tries_algorithms; /* refused a workspace, it takes another of cuDNN's algorithms */
    double fraction;       /* of the total that it is shown, which it will take; 0 if unknown */
};

/* What is true of the process. Only those that bear on the caller in question need be set. */
struct circumstances {
    enum lend_mode lend;
    bool fixed_reserve;      /* see settings_fix_reserve() */
    bool retrying_is_loaded; /* with a fixed reserve, this is all that is known of any caller */
    bool has_handle;
    bool can_ask_python;
    enum pytorch_allocator pytorch;
    double xla_fraction;
};

struct treatment caller_treatment(enum caller caller, const struct circumstances *now);
