/* Another preloaded library that hooks cuMemAlloc, as profilers and GPU virtualisers do. It prints
 * the size of each request that it sees. Built in four styles:
 *
 *   exports    defines the driver's name, and finds the next definition with RTLD_NEXT
 *   runtime    the same with cudaMalloc, as torch_memory_saver does
 *   chaining   hooks dlsym and cuGetProcAddress, and calls whichever dlsym comes next
 *   skipping   the same, but calls glibc's dlsym, skipping any preloaded after it, as HAMi does
 */
#include "tests/loader/describe.h"

#include <stdint.h>

typedef int alloc_function(void **pointer, size_t size);

static alloc_function *next_alloc;

static int alloc(void **pointer, size_t size)
{
    printf("hooker saw %zu\n", size);
    volatile int status = next_alloc(pointer, size);
    return status;
}

#if defined(STYLE_runtime)

EXPORT int cudaMalloc(void **pointer, size_t size)
{
    if (!next_alloc)
        next_alloc = (alloc_function *)dlsym(RTLD_NEXT, "cudaMalloc");
    return alloc(pointer, size);
}

#elif defined(STYLE_exports)

EXPORT int cuMemAlloc_v2(void **pointer, size_t size)
{
    if (!next_alloc)
        next_alloc = (alloc_function *)dlsym(RTLD_NEXT, "cuMemAlloc_v2");
    return alloc(pointer, size);
}

#else

#ifdef __x86_64__
#define DLSYM_VERSION "GLIBC_2.2.5"
#else
#define DLSYM_VERSION "GLIBC_2.17"
#endif

typedef void *dlsym_function(void *handle, const char *name);
typedef int find_function(const char *name, void **found, int version, uint64_t flags, int *status);

static find_function *next_find;

static void *swap_alloc(void *found)
{
    if (!next_alloc)
        next_alloc = (alloc_function *)found;
    return (void *)alloc;
}

static int find(const char *name, void **found, int version, uint64_t flags, int *status)
{
    int result = next_find(name, found, version, flags, status);
    if (result == 0 && strcmp(name, "cuMemAlloc") == 0 && *found)
        *found = swap_alloc(*found);
    else if (result == 0 && strcmp(name, "cuGetProcAddress") == 0 && version >= 12000)
        *found = (void *)find;
    return result;
}

EXPORT void *dlsym(void *handle, const char *name)
{
    dlsym_function *next = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
#ifdef STYLE_chaining
    next = (dlsym_function *)next(RTLD_NEXT, "dlsym");
#endif
    void *found = next(handle, name);
    if (found && strcmp(name, "cuMemAlloc_v2") == 0)
        return swap_alloc(found);
    if (found && strcmp(name, "cuGetProcAddress_v2") == 0) {
        if (!next_find)
            next_find = (find_function *)found;
        return (void *)find;
    }
    return found;
}

#endif
