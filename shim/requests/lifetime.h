/* The end of a context, and who can reach whose memory. Call these with no lock held. */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

/* A call that may end a context. While it lasts, the shim stays out of that card's contexts. */
struct ending {
    struct context *context; /* NULL if the shim does not know it */
    unsigned long long id;
    CUcontext handle;
    uint64_t captures; /* a mark */
};

struct ending ending_of_context(CUcontext handle);
struct ending ending_of_primary(CUdevice device);
void ending_finish(struct ending ending, bool ended);

/* Whether the call has ended the context: the last release of a primary one, the last detach. */
bool ending_was_last_release(struct ending ending);
bool ending_was_last_detach(struct ending ending);

/* The current context has been given access to `peer`'s memory. */
void lifetime_peer_access(CUcontext peer);

/* A green context has been made. */
void lifetime_green_context(void);

/* The job has taken memory that other ranks are to use. */
void lifetime_collectives(void);
