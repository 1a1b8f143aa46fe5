/* Look-ups through the loader. A hooked name gets a wrapper of what it would have got. */
#include "shim/base/driver.h"
#include "shim/base/loader.h"
#include "shim/hooks/binding.h"
#include "shim/hooks/table.h"

#include <dlfcn.h>
#include <errno.h>

/* Returned in two registers, to dlsym_entry.S. */
struct answer {
    void *symbol;
    void *forward; /* if set, the dlsym that is to answer instead */
};

struct answer dlsym_answer(void *handle, const char *name, const void *caller);

static bool gets_real_function(enum hook_id id, const void *caller)
{
    const char *path = loader_path(caller);
    /* UCX overwrites the code of what it looks up. A library that asks for its own name, as
     * cuDNN's dispatcher does, is already inside that hook. */
    return loader_file_starts(path, "libucm") ||
           (hooks[id].library && hooks[id].library == library_of_path(path));
}

static struct answer look_up(void *handle, enum hook_id id, const void *caller)
{
    const struct answer forward = {.forward = loader_next_dlsym()};
    void *found = loader_symbol(handle, hooks[id].symbol);
    if (!found)
        return forward;
    if (loader_is_shim(found)) {
        /* The search met our export, which says nothing of whether the function exists. Only
         * RTLD_DEFAULT goes on to the caller's own dependencies. */
        found = loader_symbol(RTLD_NEXT, hooks[id].symbol);
        if (!found && handle == RTLD_DEFAULT)
            found = loader_sibling(caller, hooks[id].symbol);
        if (!found) {
            loader_fail(hooks[id].symbol);
            return (struct answer){0};
        }
    } else if (loader_is_in_front(found, hooks[id].symbol)) {
        return (struct answer){.symbol = found}; /* it calls our export in its turn */
    }
    if (gets_real_function(id, caller))
        return (struct answer){.symbol = found};
    /* The driver must now stay where it is. */
    if (hook_is_drivers(id))
        binding_of_driver(id);
    return (struct answer){.symbol = hook_wrap(id, found)};
}

__attribute__((noinline)) static struct answer answer_cuda(void *handle, const char *name,
                                                           const void *caller)
{
    enum hook_id id = hook_named(name);
    if (id == HOOK_COUNT)
        return (struct answer){.forward = loader_next_dlsym()};
    int saved = errno;
    struct answer answer = look_up(handle, id, caller);
    errno = saved;
    return answer;
}

LOADER_EARLY struct answer dlsym_answer(void *handle, const char *name, const void *caller)
{
    bool may_be_hooked = (name[0] == 'c' && name[1] == 'u') || (name[0] == 'n' && name[1] == 'c');
    if (may_be_hooked && handle != RTLD_NEXT)
        return answer_cuda(handle, name, caller);
    return (struct answer){.forward = loader_next_dlsym()};
}

/* Unlike dlopen and dlsym, dlclose does not depend on who calls it. */
__attribute__((visibility("default"))) int dlclose(void *handle)
{
    int status = loader_close(handle);
    binding_forget();
    return status;
}
