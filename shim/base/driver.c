#include "shim/base/driver.h"

#include "shim/base/loader.h"
#include "shim/base/signals.h"

#include <dlfcn.h>
#include <sched.h>

struct driver driver;
atomic_bool driver_is_ready;
_Thread_local CUdeviceptr driver_freeing __attribute__((tls_model("initial-exec")));

static void *loaded_driver(void)
{
    static void *_Atomic known;
    void *handle = known;
    if (!handle) {
        handle = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
        if (handle)
            known = handle;
        else
            dlerror();
    }
    return handle;
}

void *driver_symbol(const char *symbol)
{
    void *handle = loaded_driver();
    void *global = loader_symbol(RTLD_NEXT, symbol);
    if (global || !handle)
        return global;
    void *local = loader_symbol(handle, symbol);
    return loader_is_shim(local) ? NULL : local;
}

static bool find_functions(struct driver *found)
{
    found->get_version = driver_symbol("cuDriverGetVersion");
    if (!found->get_version || found->get_version(&found->version) != CUDA_SUCCESS)
        return false;
    bool complete = true;
#define X(member, symbol, since, ...)                                         \
    found->member = found->version >= (since) ? driver_symbol(symbol) : NULL; \
    complete &= found->member || (since) != 0;
    DRIVER_FUNCTIONS(X)
#undef X
    return complete;
}

static bool load(void)
{
    /* Threads race to the same answer. With pthread_once, one could wait for the loader's lock
     * while the thread that has it, in some library's initialiser, waited for the once. */
    static atomic_flag claimed = ATOMIC_FLAG_INIT;
    struct driver found;
    if (!loaded_driver() || !find_functions(&found))
        return false;
    if (!atomic_flag_test_and_set(&claimed)) {
        driver = found;
        driver_is_ready = true;
    }
    while (!driver_is_ready)
        sched_yield();
    return true;
}

bool driver_load(void)
{
    sigset_t before = signals_block();
    bool loaded = load();
    signals_restore(&before);
    return loaded;
}

void driver_device_uuid(CUuuid *uuid, CUdevice device)
{
    /* The slices differ only in the newer call's answer. */
    if ((!driver.device_slice_uuid || driver.device_slice_uuid(uuid, device) != CUDA_SUCCESS) &&
        driver.device_uuid)
        driver.device_uuid(uuid, device);
}
