/* From the facts of a failure to its cause and the reserve to try. Pure, and free of wording. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shim/report/convolution.h"
#include "shim/report/evidence.h"
#include "shim/report/failure.h"
#include "shim/report/nvml.h"
#include "shim/report/status.h"

/* Each cause: its name in C, and in JSON. */
#define CAUSES(X)                                                                                \
    X(OWN_MEMORY, own_memory)                                                                    \
    X(OTHER_PROCESSES, other_processes)                                                          \
    X(NOT_MEMORY, not_memory)                                                                    \
    X(UNKNOWN, unknown) /* the card could not be measured, and nothing else points to a cause */ \
    X(REFUSAL, refusal) /* the job exited with an error after a refusal */

enum cause {
#define X(id, name) CAUSE_##id,
    CAUSES(X)
#undef X
};

/* Everything that was gathered. What could not be is all zeroes. */
struct facts {
    struct failure failure;
    struct evidence evidence;
    struct neighbours neighbours;
    bool described; /* `descriptors` was read */
    struct convolution descriptors;
};

struct diagnosis {
    enum cause cause;
    struct status status;
    bool certain;     /* for memory: it was seen to run out, not just to be scarce */
    uint64_t total;   /* of the card; 0 when it could not be measured */
    uint64_t room;    /* what the call could have had */
    uint64_t others;  /* what other processes hold, at least; 0 when too little to matter */
    uint64_t reserve; /* the one to try; 0 when no reserve that is allowed would help */
};

struct diagnosis diagnosis_of(const struct facts *facts);

struct status diagnosis_status(const struct failure *failure);

/*
 * The reserve to try after a refusal: the largest round one that would have let the request
 * through. Returns false when it would not have fitted even with none.
 */
bool diagnosis_smaller_reserve(const struct refusal *refusal, uint64_t *reserve);
