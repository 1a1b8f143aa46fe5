/* An LD_AUDIT library that makes the loader take each library from its own directory, if it is
 * there.
 *
 * Nothing simpler will do. The wheels' RPATH beats LD_LIBRARY_PATH, frameworks dlopen by full path,
 * and preloading would make the stand-ins' symbols global, which hides the faults that come of
 * Python loading its extensions with RTLD_LOCAL. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static Dl_info self;

__attribute__((visibility("default"))) unsigned la_version(unsigned version)
{
    return dladdr(&self, &self) && strchr(self.dli_fname, '/') ? version : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
__attribute__((visibility("default"))) char *la_objsearch(const char *name, uintptr_t *cookie,
                                                          unsigned stage)
{
    static char path[PATH_MAX]; /* The loader holds its lock, and copies this. */
    (void)cookie;
    int directory = (int)(strrchr(self.dli_fname, '/') - self.dli_fname);
    snprintf(path, sizeof path, "%.*s/%s", directory, self.dli_fname, basename(name));
    if (access(path, F_OK) == 0)
        return stage == LA_SER_ORIG ? path : (char *)name;
    /* NVIDIA's runtime needs the real driver's private tables, so no search finds another one. */
    static const char runtime[] = "libcudart.so";
    bool is_runtime = strncmp(basename(name), runtime, strlen(runtime)) == 0;
    return stage != LA_SER_ORIG && is_runtime ? path : (char *)name;
}
