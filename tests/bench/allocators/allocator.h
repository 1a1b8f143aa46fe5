/*
 * The allocator under test. Each file beside this one implements it, and a benchmark is linked with
 * one of them, so that all run exactly the same loop. Any failure ends the program.
 */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* `room` is enough for all that will be live at once, for an allocator that takes it up front. */
void allocator_start(size_t room);
void *allocator_alloc(size_t size);
void allocator_free(void *block, size_t size);

#ifdef __cplusplus
}
#endif
