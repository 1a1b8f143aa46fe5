#include "shim/stacks/stack.h"

#include "shim/base/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* Naming an address searches all of its file's symbols. With less left, that would be in vain. */
#define NEARLY_NOTHING (4 * KiB)

struct frame_entry {
    UT_hash_handle hh;
    struct frame frame;
    char strings[];
};

const struct stack stack_unrecorded;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static size_t spent;
static struct frame_entry *python_frames; /* by line, file and function */
static struct frame_entry *native_frames; /* by address */
static struct stack_entry {
    UT_hash_handle hh;
    struct stack *stack; /* follows the entry */
} * stacks;

/* Needs the lock. */
static void *spend(size_t size)
{
    void *memory = size <= STACKS_BUDGET - spent ? calloc(1, size) : NULL;
    spent += memory ? size : 0;
    return memory;
}

static struct frame *find(struct frame_entry *const *table, const void *key, size_t length)
{
    struct frame_entry *entry;
    HASH_FIND(hh, *table, key, length, entry);
    return entry ? &entry->frame : NULL;
}

static struct frame *add(struct frame_entry **table, struct frame_entry *entry, const void *key,
                         size_t length)
{
    HASH_ADD_KEYPTR(hh, *table, key, length, entry);
    if (entry->hh.tbl)
        return &entry->frame;
    free(entry);
    return NULL;
}

struct frame *frame_of_python(const char *file, const char *function, uint64_t line)
{
    size_t length = sizeof line + strlen(file) + 1 + strlen(function) + 1;
    char *key = malloc(length);
    if (!key)
        return NULL;
    char *function_in_key = stpcpy(mempcpy(key, &line, sizeof line), file) + 1;
    stpcpy(function_in_key, function);

    pthread_mutex_lock(&lock);
    struct frame *frame = find(&python_frames, key, length);
    struct frame_entry *entry = frame ? NULL : spend(sizeof *entry + length);
    if (entry) {
        char *strings = memcpy(entry->strings, key, length);
        entry->frame = (struct frame){.place = line,
                                      .file = strings + sizeof line,
                                      .function = strings + (function_in_key - key)};
        frame = add(&python_frames, entry, strings, length);
    }
    pthread_mutex_unlock(&lock);
    free(key);
    return frame;
}

struct frame *frame_of_code(const void *code)
{
    pthread_mutex_lock(&lock);
    struct frame *frame = find(&native_frames, &code, sizeof code);
    bool is_full = STACKS_BUDGET - spent < NEARLY_NOTHING;
    pthread_mutex_unlock(&lock);
    if (frame || is_full)
        return frame;

    /* The code is on this thread's stack, so its file stays loaded. Generated code has none. */
    struct loader_object object;
    if (!loader_object_of(code, &object))
        object = (struct loader_object){.path = "?"};
    Dl_info symbol;
    const char *name = dladdr(code, &symbol) && symbol.dli_sname ? symbol.dli_sname : "";
    size_t length = strlen(object.path) + 1 + strlen(name) + 1;

    pthread_mutex_lock(&lock);
    frame = find(&native_frames, &code, sizeof code);
    struct frame_entry *entry = frame ? NULL : spend(sizeof *entry + length);
    if (entry) {
        char *function = stpcpy(entry->strings, object.path) + 1;
        stpcpy(function, name);
        entry->frame = (struct frame){code, (uintptr_t)code - object.base, entry->strings,
                                      .function = function};
        frame = add(&native_frames, entry, &entry->frame.code, sizeof code);
    }
    pthread_mutex_unlock(&lock);
    return frame;
}

const struct stack *stack_of(struct frame *const *frames, size_t depth)
{
    size_t length = depth * sizeof(struct frame *);
    struct stack_entry *entry;
    pthread_mutex_lock(&lock);
    HASH_FIND(hh, stacks, frames, length, entry);
    if (!entry && (entry = spend(sizeof *entry + sizeof *entry->stack + length))) {
        entry->stack = (struct stack *)(entry + 1);
        entry->stack->depth = depth;
        memcpy(entry->stack->frames, frames, length);
        HASH_ADD_KEYPTR(hh, stacks, entry->stack->frames, length, entry);
        if (!entry->hh.tbl) {
            free(entry);
            entry = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return entry ? entry->stack : &stack_unrecorded;
}
