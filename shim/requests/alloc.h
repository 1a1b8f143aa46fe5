/* Taking device memory from the driver: every request that the pool cannot serve.
 *
 * Call these with no lock held. Where the shim cannot do its part, the driver simply answers;
 * but see card/shortage.h. */
#pragma once

#include "shim/card/card.h"
#include "shim/requests/thread.h"

/* A call of the driver that takes memory. Embed it first in a struct that has the arguments. */
struct allocation {
    struct origin origin;
    size_t asked;    /* the size as the caller gave it */
    size_t bytes;    /* what it will take from the card */
    CUdevice device; /* or DEVICE_CURRENT */
    bool optional;   /* it is the shim's own idea, so a refusal is not the job's */
    bool has_failed; /* an attempt has been made already, with no plan */

    /* Makes the call, perhaps more than once. On success it corrects `bytes` if that was an
     * estimate, and sets `key` if the memory is to be counted as a holding. */
    CUresult (*attempt)(struct allocation *allocation);
    struct holding_key key;

    /* If set, it records the memory in place of a holding. The card is locked, and `context` is the
     * thread's if that is on the card. */
    void (*record)(struct allocation *allocation, struct card *card, struct context *context);

    struct requester requester; /* see alloc_note_requester() */
};

/* If stacks are wanted, notes who is asking, unless that has been done. */
void alloc_note_requester(struct allocation *allocation);

/* A library's request may use the reserve, and the job's is budgeted. `current` is the thread's
 * context, or NULL. Returns the driver's answer, or CUDA_ERROR_OUT_OF_MEMORY for a refusal. */
CUresult alloc_from_driver(struct allocation *allocation, struct context *current);

/* The same, for a caller that has not yet looked for the context. */
CUresult alloc_unpooled(struct allocation *allocation);

/* The job has managed memory, or a pool of it. That is not counted, and yields to any other. */
void alloc_note_managed(void);
