#include "shim/report/evidence.h"

#include <errno.h>
#include <gnu/libc-version.h>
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
 * Whether two of a library's files claim the same major version, so that one would load the other,
 * and yet are not the same release in the same directory. Both paths have their links resolved.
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
    const char *prefix; /* of the name of each part's file */
    char library[PATH_MAX];
    char part[PATH_MAX];
};

static int is_foreign_part(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size;
    struct part_search *search = data;
    return object->dlpi_name && loader_file_starts(object->dlpi_name, search->prefix) &&
           realpath(object->dlpi_name, search->part) &&
           from_two_installations(search->library, search->part);
}

static void examine_parts(struct evidence *evidence, const char *prefix)
{
    struct part_search search = {.prefix = prefix};
    if (realpath(evidence->path, search.library) && dl_iterate_phdr(is_foreign_part, &search))
        copy_path(evidence->foreign_part, search.part);
}

static void examine_cudnn(struct evidence *evidence, const void *code)
{
    evidence->cudnn_version = call_version(code, "cudnnGetVersion");
    evidence->cudnn_cuda_version = call_version(code, "cudnnGetCudartVersion");
    examine_parts(evidence, "libcudnn_");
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
    evidence->cache_is_chosen = path && *path;
    if (evidence->cache_is_chosen)
        text_add(&cache, path);
    else if (home && *home)
        text_format(&cache, "%s/.nv/ComputeCache", home);
    if (cache.truncated || access(cache.data, F_OK) != 0)
        *evidence->cache = '\0';
    else
        evidence->cache_fault = cache_fault(cache.data);
}

static const struct preallocator *preallocator_at(const void *code)
{
    static const struct preallocator known[] = {
        {"xla_cuda_plugin", "JAX", "XLA_PYTHON_CLIENT_PREALLOCATE", "false"},
        {"jaxlib/", "JAX", "XLA_PYTHON_CLIENT_PREALLOCATE", "false"},
        {"libtensorflow", "TensorFlow", "TF_FORCE_GPU_ALLOW_GROWTH", "true"},
        {"_pywrap_tensorflow", "TensorFlow", "TF_FORCE_GPU_ALLOW_GROWTH", "true"},
        {"libgpuarray", "Theano", "THEANO_FLAGS", "gpuarray.preallocate=0"},
        {"cuda_ndarray", "Theano", "THEANO_FLAGS", "lib.cnmem=0"},
    };
    const char *path = loader_path(code);
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (strstr(path, known[i].file))
            return &known[i];
    return NULL;
}

/* With the setting in force, a block that large was an array of the job's. */
static bool is_told_not_to(const struct preallocator *preallocator)
{
    const char *given = getenv(preallocator->variable);
    const char *found = given ? strcasestr(given, preallocator->value) : NULL;
    return found && strchr(", ", found[strlen(preallocator->value)]);
}

static void examine_preallocation(struct evidence *evidence, const struct failure *failure)
{
    const struct preallocation *block = &failure->card.preallocation;
    const struct preallocator *preallocator = block->bytes ? preallocator_at(block->code) : NULL;
    if (!preallocator || is_told_not_to(preallocator))
        return;
    evidence->preallocator = preallocator;
    evidence->failed_in_preallocator = preallocator_at(failure->code) == preallocator;
}

/* Whatever is preloaded, or linked in, comes before the C library. */
static void examine_loading(struct evidence *evidence)
{
    struct loader_object shim;
    struct loader_object libc;
    if (loader_object_of((const void *)examine_loading, &shim) &&
        loader_object_of((const void *)gnu_get_libc_version, &libc) && shim.order > libc.order)
        copy_path(evidence->late_shim, shim.path);
}

void evidence_gather(struct evidence *evidence, const struct failure *failure)
{
    *evidence = (struct evidence){0};
    examine_preallocation(evidence, failure);
    examine_loading(evidence);
    if (failure->refused)
        return;
    if (failure->code)
        copy_path(evidence->path, loader_path(failure->code));
    if (*evidence->path && failure->library == LIBRARY_CUDNN)
        examine_cudnn(evidence, failure->code);
    if (*evidence->path && failure->library == LIBRARY_CUBLAS)
        examine_parts(evidence, "libcublasLt");
    examine_cache(evidence);
}
