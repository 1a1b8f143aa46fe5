#include "shim/hooks/table.h"

#include "shim/base/loader.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>

#define DRIVER(name, since) .base = name, .version = (since)
#define PER_THREAD(name, since) DRIVER(name, since), .per_thread = true
#define RUNTIME .library = LIBRARY_NONE
#define IN(name) .library = LIBRARY_##name

const struct hook hooks[HOOK_COUNT] = {
#define HOOK(name, home, ...) {.symbol = #name, home},
#include "shim/hooks/table.def"
};

void *_Atomic hook_targets[HOOK_COUNT][HOOK_SLOTS];

/* With every length and name a constant, this compiles to a few comparisons of whole words. */
enum hook_id hook_named(const char *symbol)
{
    size_t size = strlen(symbol) + 1;
#define HOOK(name, ...)                                                   \
    if (size == sizeof #name && memcmp(symbol, #name, sizeof #name) == 0) \
        return HOOK_##name;
#include "shim/hooks/table.def"
    return HOOK_COUNT;
}

/* Whether the library that `target` was in has been closed. The driver never is. */
static bool is_gone(enum hook_id id, void *target)
{
    Dl_info info;
    return !hook_is_drivers(id) && (!dladdr(target, &info) || info.dli_saddr != target ||
                                    strcmp(info.dli_sname, hooks[id].symbol) != 0);
}

void *hook_wrap(enum hook_id id, void *real)
{
    void *_Atomic *targets = hook_targets[id];
    for (int slot = 0; slot < HOOK_SLOTS; slot++) {
        void *target = NULL;
        if (atomic_compare_exchange_strong(&targets[slot], &target, real) || target == real)
            return hook_wrapper(id, slot);
    }
    for (int slot = 0; slot < HOOK_SLOTS; slot++) {
        void *target = targets[slot];
        if (is_gone(id, target) && atomic_compare_exchange_strong(&targets[slot], &target, real))
            return hook_wrapper(id, slot);
    }
    return real;
}
