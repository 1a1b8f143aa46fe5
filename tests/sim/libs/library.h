/* What the stand-in libraries share: handles, first costs, and failures on request. Each library
 * links its own hidden copy of this and of the runtime. Everything here is thread-safe. */
#pragma once

#pragma GCC visibility push(default)
#include "tests/sim/libs/api.h"
#pragma GCC visibility pop

#include <stdbool.h>

/* What every kind of handle is behind its opaque type. */
struct handle {
    void *memory; /* on the device, and never empty */
    cudaStream_t stream;
};

/* Makes a handle for the constructor named `call`, on the thread's device. The first in a context
 * costs what the variable `cost` says. Stores it in *made, which points at any handle type. */
cudaError_t handle_create(const char *call, const char *cost, size_t default_mib, void *made);
void handle_destroy(void *handle);

/* Launches a kernel that does nothing of use on the handle's stream. */
cudaError_t handle_compute(const void *handle);

/* The same for a convolution, whose first in a context costs CUSIM_CONVOLUTION. */
cudaError_t handle_convolve(const void *handle);

/* The bytes that a CUSIM_ variable asks for. */
size_t library_cost(const char *variable, size_t default_mib);

/* Whether CUSIM_BROKEN fails this call. If it names a status too, that replaces *status. */
bool library_broken(const char *call, int *status);

/* One of the stand-in driver's own exports. The libraries do not link it, as the real ones don't.
 */
#define SIMULATOR(name) ((__typeof__(&(name)))library_simulator(#name))
void *library_simulator(const char *name);

/* In a switch that names a status. */
#define NAME_CASE(name) \
    case name:          \
        return #name
