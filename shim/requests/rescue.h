/* A driver call that names no size has run out of memory: a load, a launch, a new context. Room is
 * made, and the call is repeated. Call these with no lock held. */
#pragma once

#include "shim/requests/thread.h"
#include "shim/requests/wait.h"

enum repeat {
    REPEAT_ALWAYS,         /* the call has no effect when it fails */
    REPEAT_UNLESS_CAPTURE, /* a launch, whose failure has invalidated its capture */
};

/* Fill in the first three fields, and leave the rest zero. */
struct rescue {
    struct origin origin;
    CUdevice device; /* or DEVICE_CURRENT */
    enum repeat repeat;
    struct room room;
    struct waiting wait;
};

/* Call it with each status that the call gives, until it says not to make the call again. */
bool rescue_again(struct rescue *rescue, CUresult status);

/* A room for a rescue on that device. A thread with no context gets one during its call, on a card
 * that cannot be known beforehand, so the room is then on all of them. */
struct room rescue_room(const struct origin *origin, CUdevice device);

/* Tells of a call that succeeded once room had been made for it, and took `bytes`. */
void rescue_note(struct card *card, const struct origin *origin, size_t bytes);
