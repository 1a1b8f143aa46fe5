/* The calls by which a job points standard error at another file. They are only watched. */
#undef _FILE_OFFSET_BITS /* which would give freopen the name of freopen64 */
#undef _TIME_BITS

#include "shim/base/loader.h"
#include "shim/base/standard_error.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

enum call { DUP2, DUP3, FREOPEN, FREOPEN64, CALL_COUNT };

static void *next(enum call call)
{
    static const char names[CALL_COUNT][sizeof "freopen64"] = {"dup2", "dup3", "freopen",
                                                               "freopen64"};
    static void *_Atomic known[CALL_COUNT];
    if (!known[call]) {
        int saved_errno = errno;
        known[call] = loader_symbol(RTLD_NEXT, names[call]);
        errno = saved_errno;
    }
    return known[call];
}

/* Jobs call these two from signal handlers and after vfork, where the loader must not be asked. */
__attribute__((constructor)) static void look_up_early(void)
{
    next(DUP2);
    next(DUP3);
}

static int watched(int result)
{
    if (result == STDERR_FILENO)
        standard_error_note();
    return result;
}

static FILE *watched_stream(FILE *result)
{
    if (result && result == stderr && fileno(result) == STDERR_FILENO)
        standard_error_note();
    return result;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
EXPORTED int dup2(int from, int to)
{
    return watched(((__typeof__(&dup2))next(DUP2))(from, to));
}

EXPORTED int dup3(int from, int to, int flags)
{
    return watched(((__typeof__(&dup3))next(DUP3))(from, to, flags));
}

EXPORTED FILE *freopen(const char *path, const char *mode, FILE *stream)
{
    return watched_stream(((__typeof__(&freopen))next(FREOPEN))(path, mode, stream));
}

EXPORTED FILE *freopen64(const char *path, const char *mode, FILE *stream)
{
    return watched_stream(((__typeof__(&freopen64))next(FREOPEN64))(path, mode, stream));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
