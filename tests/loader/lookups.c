/* lookups PLUGIN: a transcript of dlsym and dlerror in a program that never uses CUDA.
 * It is linked with libfirst and libsecond. PLUGIN is loaded RTLD_LOCAL, with libdependency. */
#include "tests/loader/describe.h"

#include <errno.h>
#include <pthread.h>

void look_from_first(void);
void look_from_second(void);

/* Neighbours of hooked names, which a careless comparison would take for them. */
static const char *const NEAR_MISSES[] = {
    "", "c", "cu", "cud", "cudnn", "cudnnCreat", "cudnnCreate_", "cuMemAlloc_v9", "CUMEMALLOC",
};

static void *look_on_thread(void *unused)
{
    describe("thread before any look-up", NULL);
    describe("thread next twin", dlsym(RTLD_NEXT, "twin"));
    return unused;
}

static void check_errors(void)
{
    describe("missing", dlsym(RTLD_DEFAULT, "no_such_name"));
    describe("read twice", NULL);

    (void)dlsym(RTLD_DEFAULT, "no_such_name");
    describe("success after failure", dlsym(RTLD_DEFAULT, "twin"));

    (void)dlsym(RTLD_DEFAULT, "no_such_name");
    pthread_t thread;
    if (pthread_create(&thread, NULL, look_on_thread, NULL) == 0)
        pthread_join(thread, NULL);
    describe("own error after another thread's look-ups", NULL);

    for (size_t i = 0; i < sizeof NEAR_MISSES / sizeof *NEAR_MISSES; i++)
        describe("near miss", dlsym(RTLD_DEFAULT, NEAR_MISSES[i]));

    errno = EDOM;
    (void)dlsym(RTLD_DEFAULT, "twin");
    printf("errno kept: %d\n", errno == EDOM);
}

static void call(void *handle, const char *name)
{
    ((void (*)(void))dlsym(handle, name))();
}

int main(int argc, char **argv)
{
    describe("at start", NULL);
    describe("main default twin", dlsym(RTLD_DEFAULT, "twin"));
    describe("main next twin", dlsym(RTLD_NEXT, "twin"));
    look_from_first();
    look_from_second();
    check_errors();

    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!plugin)
        return 2;
    describe("handle twin", dlsym(plugin, "twin"));
    describe("handle missing", dlsym(plugin, "no_such_name"));
    describe("handle hooked", dlsym(plugin, "cudnnCreate"));
    describe("main default private", dlsym(RTLD_DEFAULT, "look_from_dependency"));
    call(plugin, "look_from_plugin");
    call(plugin, "look_from_dependency");
    call(plugin, "open_from_plugin");

    printf("close: %d\n", dlclose(plugin));
    describe("after close", NULL);
    printf("still loaded: %d\n", dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) != NULL);
    return 0;
}
