#include "shim/hooks/binding.h"

#include "shim/base/driver.h"
#include "shim/base/loader.h"
#include "shim/base/signals.h"

#include <dlfcn.h>
#include <string.h>

_Thread_local struct bindings thread_bindings __attribute__((tls_model("initial-exec")));
atomic_uint binding_generation;
void *_Atomic driver_bindings[HOOK_COUNT];

/* Whether the loader would have passed over the global definition for the caller's own. */
static bool is_passed_over(const void *global, const void *own, const void *caller)
{
    struct loader_object theirs;
    struct loader_object ours;
    struct loader_object calling;
    if (global == own || !loader_object_of(global, &theirs) || !loader_object_of(own, &ours) ||
        !loader_object_of(caller, &calling))
        return false;
    /* NVIDIA's libraries give all their symbols one version, named after the major release. */
    if (theirs.version && ours.version && strcmp(theirs.version, ours.version) != 0)
        return true;
    /* Python binds an extension as it opens it. Its other calls go to its own copy of the library,
     * which must not be given the handles of one that came later. */
    return !calling.lazy && theirs.order > calling.order && theirs.order > ours.order;
}

static void *resolve(enum hook_id id, const void *caller)
{
    /* As the loader does: the global scope first, then the caller's own dependencies. */
    void *global = loader_symbol(RTLD_NEXT, hooks[id].symbol);
    void *own = loader_sibling(caller, hooks[id].symbol);
    return !global || (own && is_passed_over(global, own, caller)) ? own : global;
}

void binding_forget(void)
{
    binding_generation++;
}

const struct binding *binding_learn(enum hook_id id, const void *caller)
{
    sigset_t before = signals_block();
    unsigned generation = binding_generation;
    /* Generated code is in no object. */
    struct loader_object object = {
        .start = (uintptr_t)caller, .end = (uintptr_t)caller + 1, .path = ""};
    loader_object_of(caller, &object);
    struct binding binding = {object.start,
                              object.end - object.start,
                              NULL,
                              id,
                              library_of_path(object.path),
                              caller_of_request(object.path),
                              caller_of_query(object.path)};
    if (id != HOOK_COUNT) {
        binding.real = resolve(id, caller);
        if (!binding.real && hook_is_drivers(id))
            binding.real = binding_of_driver(id);
        bool is_early = !binding.real && hook_is_drivers(id);
        /* After a tail call, or in a plug-in that borrows its parent's scope, the return address
         * says nothing of where the function is. */
        if (!binding.real)
            binding.real = loader_anywhere(hooks[id].symbol);
        /* Ask again next time, when the library or the driver may have been loaded. */
        if (!binding.real || is_early)
            binding.size = 0;
    }

    struct bindings *bindings = &thread_bindings;
    if (bindings->generation != generation)
        *bindings = (struct bindings){.generation = generation};
    struct binding *place = &bindings->known[bindings->oldest];
    bindings->oldest = (bindings->oldest + 1) % BINDINGS;
    *place = binding;
    signals_restore(&before);
    return place;
}

void *binding_learn_driver(enum hook_id id)
{
    sigset_t before = signals_block();
    void *real = driver_symbol(hooks[id].symbol);
    signals_restore(&before);
    driver_bindings[id] = real;
    return real;
}
