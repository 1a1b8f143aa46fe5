/* The wrappers and exports, made from table.def. Each hook has one body, entered through its
 * export or through the wrapper of a slot. */
#include "shim/base/guard.h"
#include "shim/base/log.h"
#include "shim/hooks/binding.h"
#include "shim/hooks/kinds.h"
#include "shim/hooks/parameters.h"
#include "shim/hooks/table.h"
#include "shim/requests/free.h"
#include "shim/requests/process.h"

/* For an export that is called though nothing defines the function, as by a weak reference. */
__attribute__((cold)) static int missing(enum hook_id id)
{
    enum { LIBRARY_NOT_INITIALIZED = 1 };
    log_warn_once("%s was called, but no loaded library has it.", hooks[id].symbol);
    return hooks[id].library ? LIBRARY_NOT_INITIALIZED : CUDA_ERROR_NOT_SUPPORTED;
}

#define CALLER __builtin_return_address(0)

/* The driver's calls do not nest, so one that arrives during another comes from a second preload
 * and is forwarded. The runtime and the libraries call the driver, and each other. */
#define DRIVER(...) true
#define PER_THREAD(...) true
#define RUNTIME false
#define IN(library) false

#define FIRST_OF(...) FIRST(__VA_ARGS__, 0)
#define IS(kind, name) (__builtin_strcmp(#kind, #name) == 0)
#define FREES(kind) (IS(kind, on_free) || IS(kind, on_free_async))

/* A thread that was cancelled inside a hook would leave a lock held, or room made for a call that
 * never ends. So a cancellation waits until the hook returns. These kinds are called too often to
 * pay for that: their quick paths make no call under a lock, and their slow ones guard themselves.
 */
#define IS_FREQUENT(kind)                                                            \
    (IS(kind, on_launch) || IS(kind, on_graph_launch) || IS(kind, on_alloc) ||       \
     IS(kind, on_free) || IS(kind, on_runtime_alloc) || IS(kind, on_runtime_free) || \
     IS(kind, on_convolution))

#define BODY(id, name, is_drivers, kind, ...)                                                     \
    __attribute__((always_inline)) static inline STATUS inline_body_##id(                         \
        PARAMETERS(__VA_ARGS__), STATUS (*real)(__VA_ARGS__), const void *caller)                 \
    {                                                                                             \
        if (!process_intercepts(hooks[id].library, IS(kind, on_launch))) {                        \
            if (FREES(kind) && free_is_left_to_exit((uintptr_t)FIRST_OF(ARGUMENTS(__VA_ARGS__)))) \
                return CUDA_SUCCESS;                                                              \
            if (process.state == PROCESS_FORKED)                                                  \
                return (STATUS)failure_in_child(name, is_drivers, real(ARGUMENTS(__VA_ARGS__)));  \
            return real(ARGUMENTS(__VA_ARGS__));                                                  \
        }                                                                                         \
        const struct call call = {name, caller, (const void *)real, hooks[id].library};           \
        struct guard guard = IS_FREQUENT(kind) ? (struct guard){0} : guard_enter();               \
        this_thread.inside += (is_drivers);                                                       \
        STATUS result = kind(real, &call, ARGUMENTS(__VA_ARGS__));                                \
        this_thread.inside -= (is_drivers);                                                       \
        if (!IS_FREQUENT(kind))                                                                   \
            guard_leave(guard);                                                                   \
        return result;                                                                            \
    }                                                                                             \
    static STATUS body_##id(PARAMETERS(__VA_ARGS__), STATUS (*real)(__VA_ARGS__),                 \
                            const void *caller)                                                   \
    {                                                                                             \
        return inline_body_##id(ARGUMENTS(__VA_ARGS__), real, caller);                            \
    }

/* Passing a launch's many arguments once more would cost half as much again as all the rest of its
 * hook. Copies of the other bodies would only slow the build. */
#define ENTER(id, kind, ...) \
    (IS(kind, on_launch) ? inline_body_##id(__VA_ARGS__) : body_##id(__VA_ARGS__))

#define SLOT(id, n, kind, ...)                                                       \
    static STATUS slot##n##_##id(PARAMETERS(__VA_ARGS__))                            \
    {                                                                                \
        return ENTER(id, kind, ARGUMENTS(__VA_ARGS__), hook_targets[id][n], CALLER); \
    }

/* A library may define the driver's functions itself, as stubs that load the driver at their first
 * call. TensorFlow does. The exports hide those, and so must pass on to them any call that comes
 * before the driver, and cuInit, in which some look up all the rest. A stub's look-up gets a hook.
 */
#define MAY_BE_FOR_A_STUB(id, drivers) (!(drivers) || (id) == HOOK_cuInit)

/* Named by a label, because cuda.h has macros for many of these names. */
#define EXPORT(id, name, is_drivers, kind, ...)                                                \
    __attribute__((visibility("default"))) STATUS export_##id(__VA_ARGS__) __asm__(name);      \
    STATUS export_##id(PARAMETERS(__VA_ARGS__))                                                \
    {                                                                                          \
        void *drivers = (is_drivers) ? binding_of_driver(id) : NULL;                           \
        void *real = MAY_BE_FOR_A_STUB(id, drivers) ? binding_of_caller(id, CALLER) : drivers; \
        if (!real)                                                                             \
            return (STATUS)missing(id);                                                        \
        if ((is_drivers) && real != drivers)                                                   \
            return ((STATUS(*)(__VA_ARGS__))real)(ARGUMENTS(__VA_ARGS__));                     \
        return ENTER(id, kind, ARGUMENTS(__VA_ARGS__), real, CALLER);                          \
    }

#define WRAPPERS(id, name, is_drivers, kind, ...) \
    BODY(id, name, is_drivers, kind, __VA_ARGS__) \
    SLOT(id, 0, kind, __VA_ARGS__)                \
    SLOT(id, 1, kind, __VA_ARGS__)                \
    SLOT(id, 2, kind, __VA_ARGS__)                \
    SLOT(id, 3, kind, __VA_ARGS__)                \
    EXPORT(id, name, is_drivers, kind, __VA_ARGS__)

#define HOOK(symbol, home, ...) WRAPPERS(HOOK_##symbol, #symbol, home, __VA_ARGS__)
#include "shim/hooks/table.def"

/* A switch, where a table of pointers would have to be relocated as each process starts. */
void *hook_wrapper(enum hook_id id, int slot)
{
    switch (id) {
#define HOOK(symbol, ...)                                                                          \
    case HOOK_##symbol:                                                                            \
        return (void *[HOOK_SLOTS]){slot0_HOOK_##symbol, slot1_HOOK_##symbol, slot2_HOOK_##symbol, \
                                    slot3_HOOK_##symbol}[slot];
#include "shim/hooks/table.def"
    default:
        return NULL;
    }
}
