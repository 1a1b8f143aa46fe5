#include "shim/base/loader.h"

#include "shim/base/signals.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

/* The version that dlsym has had since the architecture's first glibc. */
#if defined(__x86_64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define DLSYM_VERSION "GLIBC_2.17"
#else
#error "cuheadroom supports x86-64 and aarch64"
#endif

typedef void *dlsym_function(void *handle, const char *name);

/* Asking by version skips every preloaded dlsym, since those have none. */
LOADER_EARLY static void *glibc_symbol(void *handle, const char *name)
{
    static dlsym_function *_Atomic known;
    dlsym_function *glibc_dlsym = atomic_load_explicit(&known, memory_order_relaxed);
    if (!glibc_dlsym) {
        glibc_dlsym = (dlsym_function *)dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
        atomic_store_explicit(&known, glibc_dlsym, memory_order_relaxed);
    }
    /* Not a tail call: RTLD_NEXT counts from the return address, which must be ours. */
    void *volatile found = glibc_dlsym(handle, name);
    return found;
}

LOADER_EARLY void *loader_next_dlsym(void)
{
    static void *_Atomic known;
    void *next = atomic_load_explicit(&known, memory_order_relaxed);
    if (!next) {
        next = glibc_symbol(RTLD_NEXT, "dlsym");
        atomic_store_explicit(&known, next, memory_order_relaxed);
    }
    return next;
}

void *loader_symbol(void *handle, const char *name)
{
    void *found = handle == RTLD_NEXT ? glibc_symbol(RTLD_NEXT, name)
                                      : ((dlsym_function *)loader_next_dlsym())(handle, name);
    if (!found)
        dlerror();
    return found;
}

bool loader_is_in_front(const void *function, const char *name)
{
    return function == glibc_symbol(RTLD_DEFAULT, name);
}

void loader_fail(const char *name)
{
    /* Before glibc 2.24 a failed RTLD_NEXT leaves no error. Closing the handle would clear it, and
     * libc never leaves anyway. */
    void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    glibc_symbol(libc ? libc : RTLD_NEXT, name);
}

int loader_close(void *handle)
{
    return ((int (*)(void *))glibc_symbol(RTLD_NEXT, "dlclose"))(handle);
}

/* What was loaded before the shim, such as another preload, forwards to it: never the other way. */
static bool is_behind_shim(const void *code)
{
    struct loader_object shim;
    struct loader_object object;
    return loader_object_of((const void *)is_behind_shim, &shim) &&
           loader_object_of(code, &object) && object.order > shim.order;
}

static void *symbol_in(const char *path, const char *name)
{
    void *handle = path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!handle) {
        dlerror();
        return NULL;
    }
    void *found = loader_symbol(handle, name);
    loader_close(handle);
    return is_behind_shim(found) ? found : NULL;
}

void *loader_sibling(const void *code, const char *name)
{
    return symbol_in(loader_path(code), name);
}

/* A child forked during dl_iterate_phdr inherits its lock for ever, so fork waits for our walks. */
static pthread_rwlock_t walks = PTHREAD_RWLOCK_INITIALIZER;

static void stop_walks(void)
{
    pthread_rwlock_wrlock(&walks);
}

static void resume_walks(void)
{
    pthread_rwlock_unlock(&walks);
}

/* An unlock could hang: in glibc 2.17 it takes an inner lock, which a thread of the parent may have
 * held. ThreadSanitizer alone needs one, as it does not see that the lock is made anew. */
static void reset_walks(void)
{
#ifdef __SANITIZE_THREAD__
    resume_walks();
#endif
    pthread_rwlock_init(&walks, NULL);
}

static void guard_fork(void)
{
    pthread_atfork(stop_walks, resume_walks, reset_walks);
}

static int walk(int (*visit)(struct dl_phdr_info *, size_t, void *), void *data)
{
    static struct once once = ONCE_INIT;
    once_run(&once, guard_fork);
    sigset_t before = signals_block();
    /* This fails if a later fork handler of the forking thread has brought us here. */
    bool locked = pthread_rwlock_rdlock(&walks) == 0;
    int result = dl_iterate_phdr(visit, data);
    if (locked)
        pthread_rwlock_unlock(&walks);
    signals_restore(&before);
    return result;
}

struct nth_path {
    size_t skip;
    char path[PATH_MAX];
};

static int copy_nth_path(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct nth_path *nth = data;
    if (nth->skip-- > 0)
        return 0;
    size_t length = strnlen(info->dlpi_name, sizeof nth->path - 1);
    memcpy(nth->path, info->dlpi_name, length);
    nth->path[length] = '\0';
    return 1;
}

void *loader_anywhere(const char *name)
{
    /* One walk for each object: dlopen from inside a walk takes the loader's two locks in the
     * wrong order. */
    struct nth_path nth;
    for (size_t index = 0;; index++) {
        nth.skip = index;
        if (!walk(copy_nth_path, &nth))
            return NULL;
        void *found = symbol_in(nth.path, name);
        if (found)
            return found;
    }
}

/* The address in the dynamic section's entry for `tag`, or 0. */
static uintptr_t dynamic_address(uintptr_t base, const ElfW(Dyn) * dynamic, ElfW(Sxword) tag)
{
    /* The loader relocates some entries in place and leaves others as offsets. */
    for (; dynamic && dynamic->d_tag != DT_NULL; dynamic++)
        if (dynamic->d_tag == tag)
            return dynamic->d_un.d_ptr + (dynamic->d_un.d_ptr < base ? base : 0);
    return 0;
}

static bool binds_lazily(uintptr_t base, const ElfW(Dyn) * dynamic)
{
    /* The ABI keeps this word of the table for the loader's resolver, which is otherwise left out.
     */
    enum { RESOLVER = 2 };
    const uintptr_t *table = (const uintptr_t *)dynamic_address(base, dynamic, DT_PLTGOT);
    return table && dynamic_address(base, dynamic, DT_JMPREL) && table[RESOLVER];
}

static const char *first_version(uintptr_t base, const ElfW(Dyn) * dynamic)
{
    uintptr_t definitions = dynamic_address(base, dynamic, DT_VERDEF);
    uintptr_t strings = dynamic_address(base, dynamic, DT_STRTAB);
    if (!definitions || !strings)
        return NULL;
    /* The first definition only names the file. */
    definitions += ((const ElfW(Verdef) *)definitions)->vd_next;
    uintptr_t names = definitions + ((const ElfW(Verdef) *)definitions)->vd_aux;
    return (const char *)strings + ((const ElfW(Verdaux) *)names)->vda_name;
}

struct search {
    uintptr_t address;
    struct loader_object *object;
    unsigned passed;
};

static int describe_if_holder(struct dl_phdr_info *info, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    struct loader_object object = {.path = info->dlpi_name, .order = search->passed++};
    const ElfW(Dyn) *dynamic = NULL;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_DYNAMIC)
            dynamic = (const ElfW(Dyn) *)start;
        /* Segment by segment: the kernel leaves the gaps in what it maps to other libraries. */
        if (segment->p_type == PT_LOAD && search->address - start < segment->p_memsz) {
            object.start = start;
            object.end = start + segment->p_memsz;
        }
    }
    if (!object.end)
        return 0;
    object.base = info->dlpi_addr;
    object.version = first_version(info->dlpi_addr, dynamic);
    object.lazy = binds_lazily(info->dlpi_addr, dynamic);
    *search->object = object;
    return 1;
}

bool loader_object_of(const void *code, struct loader_object *object)
{
    struct search search = {(uintptr_t)code, object, 0};
    return walk(describe_if_holder, &search) != 0;
}

const char *loader_path(const void *code)
{
    struct loader_object object;
    return loader_object_of(code, &object) ? object.path : "";
}

bool loader_is_shim(const void *code)
{
    struct loader_object shim;
    return loader_object_of((const void *)loader_is_shim, &shim) && (uintptr_t)code >= shim.start &&
           (uintptr_t)code < shim.end;
}

static int note_if_shim(struct dl_phdr_info *info, size_t size, void *path)
{
    (void)size;
    *(const char **)path = info->dlpi_name;
    return loader_file_starts(info->dlpi_name, "libcuheadroom");
}

bool loader_is_second_copy(void)
{
    const char *own = loader_path((const void *)loader_is_second_copy);
    const char *first;
    /* A program that has this code linked in, and so has no path, is no copy. */
    return own[0] && walk(note_if_shim, &first) && strcmp(first, own) != 0;
}

static int path_contains(struct dl_phdr_info *info, size_t size, void *part)
{
    (void)size;
    return strstr(info->dlpi_name, part) != NULL;
}

bool loader_has(const char *part)
{
    return walk(path_contains, (void *)part) != 0;
}

bool loader_file_starts(const char *path, const char *prefix)
{
    const char *slash = strrchr(path, '/');
    return strncmp(slash ? slash + 1 : path, prefix, strlen(prefix)) == 0;
}
