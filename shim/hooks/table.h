/* The hooks of table.def as data, and the ways into their wrappers. */
#pragma once

#include "shim/base/library.h"

#include <stdbool.h>

enum hook_id {
#define HOOK(symbol, ...) HOOK_##symbol,
#include "shim/hooks/table.def"
    HOOK_COUNT
};

/* Names are arrays, since every pointer would be relocated in every process that starts. */
struct hook {
    char symbol[48];
    char base[32]; /* as cuGetProcAddress knows it; empty unless the function is the driver's */
    int version;
    bool per_thread;
    enum library library;
};

extern const struct hook hooks[HOOK_COUNT];

static inline bool hook_is_drivers(enum hook_id id)
{
    return hooks[id].base[0] != '\0';
}

/* The hook of that symbol, or HOOK_COUNT. */
enum hook_id hook_named(const char *symbol);

/* One name can have several functions behind it: two versions of a library, or the driver's own
 * and another preload's. Each that a look-up finds gets a wrapper of its own, in a slot. */
enum { HOOK_SLOTS = 4 };

extern void *_Atomic hook_targets[HOOK_COUNT][HOOK_SLOTS];
void *hook_wrapper(enum hook_id id, int slot); /* in wrappers.c */

/* A wrapper that forwards to `real`; or `real` itself, if the slots have run out. */
void *hook_wrap(enum hook_id id, void *real);
