/* opener STEP...: loads libraries and calls into them, in the order given.
 *
 *   local=PATH, global=PATH   open a library, and make it the current one
 *   now=PATH                  the same, local and bound at once, as Python opens an extension
 *   use=N                     make the Nth library opened the current one, from 0
 *   use=default, use=self     look in RTLD_DEFAULT, or in dlopen(NULL)
 *   close                     close the current library
 *   loaded=PATH               say whether a library is in memory
 *   find=NAME                 say where NAME is found
 *   call=NAME                 call NAME(&pointer, 0), and print its status
 *   bound=NAME                the same through the global scope's definition, as a weak reference
 */
#include "tests/loader/describe.h"

#include <stdbool.h>
#include <stdlib.h>

enum { MOST_LIBRARIES = 64 };

static void *opened[MOST_LIBRARIES];
static size_t opened_count;
static void *current;

static bool open_library(const char *path, int flags)
{
    current = opened_count < MOST_LIBRARIES ? dlopen(path, flags) : NULL;
    if (current)
        opened[opened_count++] = current;
    return current != NULL;
}

static void use(const char *which)
{
    if (strcmp(which, "default") == 0)
        current = RTLD_DEFAULT;
    else if (strcmp(which, "self") == 0)
        current = dlopen(NULL, RTLD_LAZY);
    else
        current = opened[strtoul(which, NULL, 10) % MOST_LIBRARIES];
}

static bool call(void *function)
{
    if (!function)
        return false;
    void *pointer = NULL;
    int status = ((int (*)(void **, size_t))function)(&pointer, 0);
    const char *error = dlerror();
    printf("status %d; %s\n", status, error ? error : "no error");
    return true;
}

static void say_if_loaded(const char *path)
{
    void *handle = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    printf("%s\n", handle ? "loaded" : "not loaded");
    if (handle)
        dlclose(handle);
    dlerror();
}

static bool take_step(const char *step, const char *value)
{
    if (strcmp(step, "local") == 0)
        return open_library(value, RTLD_LAZY | RTLD_LOCAL);
    if (strcmp(step, "now") == 0)
        return open_library(value, RTLD_NOW | RTLD_LOCAL);
    if (strcmp(step, "global") == 0)
        return open_library(value, RTLD_LAZY | RTLD_GLOBAL);
    if (strcmp(step, "close") == 0)
        return current && dlclose(current) == 0;
    if (strcmp(step, "call") == 0)
        return call(dlsym(current, value));
    if (strcmp(step, "bound") == 0)
        return call(dlsym(RTLD_NEXT, value));
    if (strcmp(step, "use") == 0)
        use(value);
    else if (strcmp(step, "loaded") == 0)
        say_if_loaded(value);
    else if (strcmp(step, "find") == 0)
        describe(value, dlsym(current, value));
    else
        return false;
    return true;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (int i = 1; i < argc; i++) {
        char *value = argv[i];
        const char *step = strsep(&value, "=");
        if (!take_step(step, value ? value : "")) {
            const char *error = dlerror();
            fprintf(stderr, "step %d, %s, failed: %s\n", i, step, error ? error : "no error");
            return 1;
        }
    }
    return 0;
}
