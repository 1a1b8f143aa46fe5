/* Calls of NVIDIA's libraries: making and ending handles, and convolutions. Call these with no lock
 * held. */
#pragma once

#include "shim/requests/thread.h"
#include "shim/requests/wait.h"

/* A constructor in progress. It lives on the caller's stack. */
struct construction {
    struct origin origin;
    struct room room;
    struct waiting wait;
    bool repeated;
};

/* Around a library's constructor. Call the second with each status that the constructor gives,
 * until it says not to call it again. `handle` is read only if `status` is 0. */
void constructor_begin(struct construction *construction, const struct origin *origin);
bool constructor_again(struct construction *construction, int status, void *const *handle);

/* After library_call_begin() and a convolution, which is never repeated. */
void convolution_end(const struct origin *origin, int status);
