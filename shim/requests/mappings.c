#include "shim/requests/mappings.h"

#include "shim/card/shortage.h"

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

/* False without host memory. */
static bool try_to_insert(struct mapping mapping)
{
    struct mapping *copy = malloc(sizeof *copy);
    if (!copy)
        return false;
    *copy = mapping;
    pthread_mutex_lock(&lock);
    struct mapping **node = tsearch(copy, &tree, compare);
    bool overlaps = node && *node != copy;
    pthread_mutex_unlock(&lock);
    if (!node || overlaps)
        free(copy);
    if (overlaps)
        tracking_drop(mapping.physical);
    return node;
}

/* Takes over the mapping's reference. If the mapping cannot be recorded, the memory counts only
 * until its release; or, under a limit, for good. */
static void insert(struct mapping mapping)
{
    struct shortage shortage = shortage_watch();
    do {
        if (try_to_insert(mapping))
            return;
        shortage_note();
    } while (shortage_wait(&shortage));
    if (!shortage.lasts)
        tracking_drop(mapping.physical);
}

void mappings_add(struct tracked physical, CUdeviceptr address, size_t size)
{
    if (!physical.card)
        return;
    tracking_retain(physical);
    insert((struct mapping){address, address + size, physical, NULL});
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
        if (unmapped)
            tracking_drop(taken->physical);
        else
            insert(*taken);
        free(taken);
    }
}
