#include "tests/stress/host_faults.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

struct host_faults host_faults;

#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
WRAPPED(malloc);
WRAPPED(calloc);
WRAPPED(realloc);
WRAPPED(strdup);
WRAPPED(free);
WRAPPED(mmap);
WRAPPED(munmap);
WRAPPED(tsearch);
WRAPPED(pthread_create);

static bool fails(void)
{
    uint64_t number = atomic_fetch_add_explicit(&host_faults.requests, 1, memory_order_relaxed) + 1;
    if (number < host_faults.first || number > host_faults.last)
        return false;
    host_faults.injected++;
    errno = ENOMEM;
    return true;
}

/* After the shim's exit handler. In a coverage build gcov allocates next, and does not check. */
__attribute__((destructor)) static void stop_failing(void)
{
    host_faults.last = 0;
}

/* Relaxed, so that counting does not order the shim's threads for a race detector. */
static void count(int64_t bytes)
{
    atomic_fetch_add_explicit(&host_faults.bytes, bytes, memory_order_relaxed);
}

/* Before each block. malloc_usable_size would do, but it depends on the heap's history. */
struct header {
    _Alignas(max_align_t) size_t size;
};

static void *counted(struct header *header, size_t size)
{
    if (!header)
        return NULL;
    header->size = size;
    count((int64_t)size);
    return header + 1;
}

void *__wrap_malloc(size_t size)
{
    return fails() ? NULL : counted(__real_malloc(sizeof(struct header) + size), size);
}

void *__wrap_calloc(size_t number, size_t size)
{
    size *= number;
    return fails() ? NULL : counted(__real_calloc(1, sizeof(struct header) + size), size);
}

void *__wrap_realloc(void *memory, size_t size)
{
    void *moved = __wrap_malloc(size);
    if (moved && memory) {
        size_t old_size = ((struct header *)memory - 1)->size;
        memcpy(moved, memory, old_size < size ? old_size : size);
        __wrap_free(memory);
    }
    return moved;
}

char *__wrap_strdup(const char *text)
{
    size_t size = strlen(text) + 1;
    char *copy = __wrap_malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void __wrap_free(void *memory)
{
    if (memory) {
        struct header *header = (struct header *)memory - 1;
        count(-(int64_t)header->size);
        __real_free(header);
    }
}

void *__wrap_mmap(void *hint, size_t size, int protection, int flags, int file, off_t offset)
{
    void *memory = fails() ? MAP_FAILED : __real_mmap(hint, size, protection, flags, file, offset);
    if (memory != MAP_FAILED)
        count((int64_t)size);
    return memory;
}

int __wrap_munmap(void *memory, size_t size)
{
    count(-(int64_t)size);
    return __real_munmap(memory, size);
}

/* It allocates inside libc. Its nodes are not counted, but the keys that they hold are. */
void *__wrap_tsearch(const void *key, void **root, int (*compare)(const void *, const void *))
{
    return !tfind(key, root, compare) && fails() ? NULL : __real_tsearch(key, root, compare);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                          void *argument)
{
    return fails() ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}
