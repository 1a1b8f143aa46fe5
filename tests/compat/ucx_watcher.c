/* A library that has UCX install its CUDA memory hooks as it loads, as MPI does when it starts,
 * and prints each event. It declares the little it needs of ucm/api/ucm.h. */
#include <stdio.h>
#include <stdlib.h>

enum { EVENT_ALLOC = 1 << 20, EVENT_FREE = 1 << 21 };

struct memory_event {
    void *address;
    size_t size;
};

typedef void event_handler(int type, const struct memory_event *event, void *argument);
int ucm_set_event_handler(int events, int priority, event_handler *handler, void *argument);

static void print_event(int type, const struct memory_event *event, void *argument)
{
    (void)argument;
    printf("ucx %s %zu\n", type == EVENT_ALLOC ? "alloc" : "free", event->size);
}

__attribute__((constructor)) static void watch(void)
{
    if (ucm_set_event_handler(EVENT_ALLOC | EVENT_FREE, 0, print_event, NULL) != 0) {
        fputs("UCX could not install its hooks\n", stderr);
        exit(1);
    }
}
