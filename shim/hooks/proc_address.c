/* Look-ups through cuGetProcAddress. The driver answers first, and its answer is swapped only if
 * it is a function whose signature the table knows: a newer one behind an old name is left alone.
 */
#include "shim/base/loader.h"
#include "shim/hooks/binding.h"
#include "shim/hooks/kinds.h"

#include <string.h>

struct asker {
    CUresult (*first)(const char *, void **, int, cuuint64_t);
    CUresult (*second)(const char *, void **, int, cuuint64_t, void *);
};

static void *drivers_answer(struct asker asker, const struct hook *hook)
{
    cuuint64_t flags = hook->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                        : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    void *function = NULL;
    CUresult status = asker.first ? asker.first(hook->base, &function, hook->version, flags)
                                  : asker.second(hook->base, &function, hook->version, flags, NULL);
    return status == CUDA_SUCCESS ? function : NULL;
}

static void swap(struct asker asker, const char *name, void **function)
{
    if (!name || !name[0] || !function || !*function)
        return;
    for (enum hook_id id = 0; id < HOOK_COUNT; id++) {
        if (strcmp(hooks[id].base, name) != 0)
            continue;
        if (*function == binding_of_driver(id) || *function == drivers_answer(asker, &hooks[id])) {
            /* Another preload may have answered with one of ours. */
            if (!loader_is_shim(*function))
                *function = hook_wrap(id, *function);
            return;
        }
    }
}

CUresult on_get_proc_address(CUresult (*real)(const char *, void **, int, cuuint64_t),
                             const struct call *call, const char *name, void **function,
                             int version, cuuint64_t flags)
{
    (void)call;
    CUresult status = real(name, function, version, flags);
    if (status == CUDA_SUCCESS)
        swap((struct asker){.first = real}, name, function);
    return status;
}

CUresult on_get_proc_address_v2(CUresult (*real)(const char *, void **, int, cuuint64_t, void *),
                                const struct call *call, const char *name, void **function,
                                int version, cuuint64_t flags, void *outcome)
{
    (void)call;
    CUresult status = real(name, function, version, flags, outcome);
    if (status == CUDA_SUCCESS)
        swap((struct asker){.second = real}, name, function);
    return status;
}
