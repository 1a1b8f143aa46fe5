#include "shim/report/evidence.h"

#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "shim/base/loader.h"
#include "shim/base/text.h"

static void copy_path(char destination[EVIDENCE_PATH_MAX], const char *path)
{
    struct text text = text_over(destination, EVIDENCE_PATH_MAX);
    text_add(&text, path);
}

static size_t call_version(const void *code, const char *name)
{
    size_t (*version)(void) = loader_sibling(code, name);
    return version ? version() : 0;
}

static const char *file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The length of ".so.9" in ".so.9.1.0". */
static size_t major_length(const char *suffix)
{
    return strlen(".so.") + strspn(suffix + strlen(".so."), "0123456789");
}

/*
 * Whether two of cuDNN's files claim the same major version, so that one would load the other, and
 * yet are not the same release in the same directory. Both paths have their links resolved.
 */
static bool from_two_installations(const char *a, const char *b)
{
    const char *name_a = file_name(a), *name_b = file_name(b);
    const char *suffix_a = strstr(name_a, ".so."), *suffix_b = strstr(name_b, ".so.");
    if (!suffix_a || !suffix_b || major_length(suffix_a) != major_length(suffix_b) ||
        strncmp(suffix_a, suffix_b, major_length(suffix_a)) != 0)
        return false;
    return name_a - a != name_b - b || strncmp(a, b, (size_t)(name_a - a)) != 0 ||
           strcmp(suffix_a, suffix_b) != 0;
}

struct part_search {
    char library[PATH_MAX];
    char part[PATH_MAX];
};

static int is_foreign_part(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct part_search *search = data;
    return object->dlpi_name && loader_file_starts(object->dlpi_name, "libcudnn_") &&
           realpath(object->dlpi_name, search->part) &&
           from_two_installations(search->library, search->part);
}

static void examine_cudnn(struct evidence *evidence, const void *code)
{
    evidence->cudnn_version = call_version(code, "cudnnGetVersion");
    evidence->cudnn_cuda_version = call_version(code, "cudnnGetCudartVersion");
    struct part_search search;
    if (realpath(evidence->path, search.library) && dl_iterate_phdr(is_foreign_part, &search))
        copy_path(evidence->foreign_part, search.part);
}

/* The cache's format is private, so only damage that shows from outside is found. */
static const char *cache_fault(const char *directory)
{
    struct statvfs disk;
    if (statvfs(directory, &disk) != 0)
        return NULL;
    if (access(directory, R_OK | W_OK | X_OK) != 0 && errno == EACCES)
        return "cannot be written, as after a run under sudo";
    if (disk.f_blocks > 0 && disk.f_bavail == 0)
        return "is on a full disk";

    struct text index = TEXT_ON_STACK(EVIDENCE_PATH_MAX + sizeof "/index");
    text_format(&index, "%s/index", directory);
    struct stat file;
    return stat(index.data, &file) == 0 && file.st_size == 0 ? "has an empty index" : NULL;
}

static void examine_cache(struct evidence *evidence)
{
    const char *disabled = getenv("CUDA_CACHE_DISABLE");
    const char *path = getenv("CUDA_CACHE_PATH"), *home = getenv("HOME");
    if (disabled && strcmp(disabled, "1") == 0)
        return;
    struct text cache = text_over(evidence->cache, sizeof evidence->cache);
    if (path && *path)
        text_add(&cache, path);
    else if (home && *home)
        text_format(&cache, "%s/.nv/ComputeCache", home);
    evidence->cache_fault = cache.truncated ? NULL : cache_fault(cache.data);
}

void evidence_gather(struct evidence *evidence, enum library library, const void *code)
{
    *evidence = (struct evidence){0};
    if (code)
        copy_path(evidence->path, loader_path(code));
    if (*evidence->path && library == LIBRARY_CUDNN)
        examine_cudnn(evidence, code);
    examine_cache(evidence);
}
