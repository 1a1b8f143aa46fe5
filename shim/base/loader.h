/* Questions for the dynamic loader.
 *
 * The shim exports dlsym, so its own code must not call that name: it asks here. Nothing here
 * loads a library, and a look-up that fails leaves no error for the job's dlerror to find.
 *
 * These functions take the loader's locks, and a library's initialiser may call CUDA while it has
 * them. So never call one with a card's lock held. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Sanitizer runtimes call dlsym while they start, before instrumented code can run. */
#define LOADER_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

/* A loaded executable or shared object. */
struct loader_object {
    uintptr_t start, end; /* of the segment that holds the code asked about */
    uintptr_t base;       /* what loading added to the addresses in its file */
    const char *path;     /* "" for the executable; valid while the object stays loaded */
    const char *version;  /* the first symbol version that it defines, or NULL */
    unsigned order;       /* how many of the loaded objects came before it */
    bool lazy;            /* each function is bound at its first call, and not at loading */
};

/* The dlsym that would be called if the shim were not there: glibc's, or another preload's. */
void *loader_next_dlsym(void);

/* dlsym without the shim. RTLD_NEXT means the global scope after the shim. */
void *loader_symbol(void *handle, const char *name);

/* dlclose without the shim. */
int loader_close(void *handle);

/* Looks `name` up in the object that holds `code` and in its dependencies, even if they were
 * loaded RTLD_LOCAL. NULL for the executable, whose scope is the global one, and for what is
 * defined by the shim or in front of it. */
void *loader_sibling(const void *code, const char *name);

/* Looks `name` up in every object loaded after the shim, in the order of loading. */
void *loader_anywhere(const char *name);

/* Whether `function` is the first definition in the global scope of `name`, which the shim exports.
 */
bool loader_is_in_front(const void *function, const char *name);

/* Leaves the error for dlerror that a look-up of `name` leaves when it finds nothing. */
void loader_fail(const char *name);

/* Finds the object that holds `code`. */
bool loader_object_of(const void *code, struct loader_object *object);

/* The path of the object that holds `code`, or "" if it has none. */
const char *loader_path(const void *code);

/* Whether `code` is the shim's own. */
bool loader_is_shim(const void *code);

/* Whether another copy of the shim, such as an administrator's, was loaded before this one. */
bool loader_is_second_copy(void);

/* Whether the path of any loaded object contains `part`. */
bool loader_has(const char *part);

/* Whether the last component of `path` starts with `prefix`. */
bool loader_file_starts(const char *path, const char *prefix);
