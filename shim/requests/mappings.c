#include "shim/requests/mappings.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

struct mapping {
    CUdeviceptr start, end;
    struct tracked physical;
    struct mapping *next; /* once it is taken out */
};

/* Guards the tree. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;

/* Ranges that overlap are equal, so a search finds any mapping within a range. */
static int compare(const void *one, const void *other)
{
    const struct mapping *a = one;
    const struct mapping *b = other;
    return (a->start >= b->end) - (a->end <= b->start);
}

/* Without host memory, the reference is dropped: the memory then counts only until its release. */
static void insert(struct mapping *mapping)
{
    pthread_mutex_lock(&lock);
    struct mapping **node = tsearch(mapping, &tree, compare);
    bool inserted = node && *node == mapping;
    pthread_mutex_unlock(&lock);
    if (!inserted) {
        tracking_drop(mapping->physical);
        free(mapping);
    }
}

void mappings_add(struct tracked physical, CUdeviceptr address, size_t size)
{
    struct mapping *mapping = physical.card ? malloc(sizeof *mapping) : NULL;
    if (!mapping)
        return;
    *mapping = (struct mapping){address, address + size, physical, NULL};
    tracking_retain(physical);
    insert(mapping);
}

struct mapping *mappings_take(CUdeviceptr address, size_t size)
{
    const struct mapping range = {.start = address, .end = address + size};
    if (range.end <= range.start)
        return NULL;
    struct mapping *taken = NULL;
    pthread_mutex_lock(&lock);
    for (struct mapping **node; (node = tfind(&range, &tree, compare));) {
        struct mapping *mapping = *node;
        tdelete(mapping, &tree, compare);
        mapping->next = taken;
        taken = mapping;
    }
    pthread_mutex_unlock(&lock);
    return taken;
}

void mappings_finish(struct mapping *taken, bool unmapped)
{
    for (struct mapping *next; taken; taken = next) {
        next = taken->next;
        if (unmapped) {
            tracking_drop(taken->physical);
            free(taken);
        } else {
            insert(taken);
        }
    }
}
