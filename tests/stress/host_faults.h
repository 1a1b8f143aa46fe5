/*
 * The shim's own use of the host's memory and threads. $(BUILD)/stress/libcuheadroom.so is the
 * shim's objects linked with host_faults.c and --wrap, so nobody else's calls are counted or
 * failed, and a sanitizer's allocator stays in place.
 */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

struct host_faults {
    _Atomic int64_t bytes;        /* that the shim holds now */
    _Atomic uint64_t requests;    /* so far */
    _Atomic uint64_t first, last; /* the requests to fail, counted from 1 */
    _Atomic uint64_t injected;
};

/* Weak, since the program also runs without the shim. */
extern struct host_faults host_faults __attribute__((weak, visibility("default")));
