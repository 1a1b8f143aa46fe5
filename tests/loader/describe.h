/* Prints the outcome of a look-up in words that do not depend on where libraries were loaded. */
#pragma once

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#define EXPORT __attribute__((visibility("default")))

static inline const char *object_of(const void *address)
{
    Dl_info info;
    if (!dladdr(address, &info))
        return "no object";
    const char *slash = strrchr(info.dli_fname, '/');
    return slash ? slash + 1 : info.dli_fname;
}

static inline void describe(const char *what, const void *found)
{
    const char *error = dlerror();
    printf("%s: %s; %s\n", what, found ? object_of(found) : "nothing", error ? error : "no error");
}
