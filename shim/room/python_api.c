#include "shim/room/python_api.h"

#include "shim/base/clock.h"
#include "shim/base/loader.h"

#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>

/* A program may load Python at any time, but looking for it takes the loader's lock. */
enum { LOOK_AGAIN_MS = 1000 };

struct python_api python;
static atomic_bool is_ready;

/* Only in the global scope, where a framework's extension modules find their Python too. glibc
 * never unloads a library in which a preloaded one has found a symbol this way. */
static bool find_functions(struct python_api *found)
{
    bool complete = true;
#define X(result, name, ...) \
    complete = complete && (found->name = loader_symbol(RTLD_DEFAULT, #name));
    PYTHON_FUNCTIONS(X)
#undef X
    return complete;
}

bool python_api_ready(void)
{
    static _Atomic uint64_t next_look;
    if (is_ready || clock_ms() < next_look)
        return is_ready;
    struct python_api found;
    if (!find_functions(&found)) {
        next_look = clock_ms() + LOOK_AGAIN_MS;
        return false;
    }
    /* Threads race to the same answer, as none may wait for one that needs the loader's lock. */
    static atomic_flag claimed = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&claimed)) {
        python = found;
        is_ready = true;
    }
    while (!is_ready)
        sched_yield();
    return true;
}
