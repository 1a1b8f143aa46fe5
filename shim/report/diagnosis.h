/*
 * From the facts of a failure to its cause and its remedy. Pure, and free of wording. The message
 * and the report are both made from this, and `cuheadroom report` shows what the report says.
 */
#pragma once

#include "shim/report/facts.h"
#include "shim/report/remedy.h"
#include "shim/report/status.h"

/* The broad causes: each one's name in C, and in JSON. */
#define CAUSES(X)                                                                                \
    X(OWN_MEMORY, own_memory)                                                                    \
    X(OTHER_PROCESSES, other_processes)                                                          \
    X(NOT_MEMORY, not_memory)                                                                    \
    X(UNKNOWN, unknown) /* the card could not be measured, and nothing else points to a cause */ \
    X(UNMET_REQUEST, unmet_request) /* the job was refused */                                    \
    X(REFUSAL, refusal)             /* and then exited with an error */

/* The exact ones, likewise. docs/troubleshooting.md has a section for each. */
#define REASONS(X)                                                                          \
    X(NEIGHBOURS, neighbours)                                                               \
    X(TOO_BIG_TO_SHARE, too_big_to_share) /* it would fit but for lesser neighbours */      \
    X(TOO_BIG, too_big)                                                                     \
    X(GROWTH, growth)                                                                       \
    X(PREALLOCATION, preallocation)                                                         \
    X(FILLED_CARD, filled_card) /* the job takes what there is, and left a library short */ \
    X(RESERVE, reserve)                                                                     \
    X(LIMIT, limit)                                                                         \
    X(ARENA, arena)                                                                         \
    X(LOADED_LATE, loaded_late)                                                             \
    X(EXCLUSIVE, exclusive)                                                                 \
    X(PROHIBITED, prohibited)                                                               \
    X(CAPTURE, capture)                                                                     \
    X(FORK, fork)                                                                           \
    X(FAULT, fault)                                                                         \
    X(NO_DRIVER, no_driver)                                                                 \
    X(OLD_DRIVER, old_driver)                                                               \
    X(MISMATCH, mismatch)                                                                   \
    X(HOST_MEMORY, host_memory)                                                             \
    X(DESCRIPTORS, descriptors)                                                             \
    X(KERNEL_CACHE, kernel_cache)                                                           \
    X(UNEXPLAINED, unexplained)

enum cause {
#define X(id, name) CAUSE_##id,
    CAUSES(X)
#undef X
};

enum reason {
#define X(id, name) REASON_##id,
    REASONS(X)
#undef X
};

struct diagnosis {
    enum cause cause;
    enum reason reason;
    struct remedy remedy;
    struct status status;
    bool memory;     /* the call lacked memory on the card */
    bool certain;    /* and it was seen to run out, not just to be scarce */
    bool withheld;   /* though the card had it */
    bool curable;    /* it was only observed, and would probably have been cured */
    bool may_leak;   /* the job filled the card too soon to tell a leak from a large model */
    bool other_card; /* the remedy is to move to `neighbours.roomiest` */
    uint64_t total; /* of the card, or the limit if that was met; 0 when it could not be measured */
    uint64_t room;  /* what the call could have had of that, with no reserve */
    uint64_t others; /* what other processes hold, at least; 0 when too little to matter */
};

struct diagnosis diagnosis_of(const struct facts *facts);

struct status diagnosis_status(const struct failure *failure);

/* What other processes hold of the card, at least. */
uint64_t diagnosis_held_by_others(const struct snapshot *card, const struct neighbours *neighbours);
