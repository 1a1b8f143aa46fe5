/* A library that defines `twin`, as others do, and makes look-ups from its own code. What
 * RTLD_DEFAULT and RTLD_NEXT find depends on who asks. Built once for each NAME. */
#include "tests/loader/describe.h"

#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define TEXT_(name) #name
#define TEXT(name) TEXT_(name)

EXPORT void twin(void)
{
}

EXPORT void JOIN(look_from_, NAME)(void)
{
    describe(TEXT(NAME) " default twin", dlsym(RTLD_DEFAULT, "twin"));
    describe(TEXT(NAME) " next twin", dlsym(RTLD_NEXT, "twin"));
    describe(TEXT(NAME) " default private", dlsym(RTLD_DEFAULT, "look_from_dependency"));
    describe(TEXT(NAME) " default missing", dlsym(RTLD_DEFAULT, "no_such_name"));
    describe(TEXT(NAME) " next missing", dlsym(RTLD_NEXT, "no_such_name"));
    describe(TEXT(NAME) " next hooked", dlsym(RTLD_NEXT, "cudnnCreate"));
}

/* dlopen too finds its caller by return address, to expand $ORIGIN. */
EXPORT void JOIN(open_from_, NAME)(void)
{
    void *handle = dlopen("$ORIGIN/libdependency.so", RTLD_NOW);
    describe(TEXT(NAME) " origin", handle ? dlsym(handle, "twin") : NULL);
    if (handle)
        dlclose(handle);
}
