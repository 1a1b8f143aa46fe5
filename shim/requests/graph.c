#include "shim/requests/graph.h"

#include "shim/card/balance.h"
#include "shim/requests/capture.h"
#include "shim/requests/finish.h"
#include "shim/requests/rescue.h"

#include <pthread.h>

/* With more graphs in turn than this, each launch is taken for a first, and measures the card. */
enum { LAUNCHED_MAX = 256 };

/* Which capture became which graph is not followed, so each may need as much as the largest. */
static _Atomic size_t largest;

/* Guards the rest. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t latest_capture;
static size_t latest_bytes;
/* Since the last allocation was recorded: a new graph can have the handle of an old one. */
static CUgraphExec launched[LAUNCHED_MAX];
static size_t launched_count;

void graph_note_allocation(size_t bytes)
{
    uint64_t capture = capture_mark();
    pthread_mutex_lock(&lock);
    latest_bytes = bytes + (capture == latest_capture ? latest_bytes : 0);
    latest_capture = capture;
    largest = max(largest, latest_bytes);
    launched_count = 0;
    pthread_mutex_unlock(&lock);
}

bool graph_launch_may_allocate(CUgraphExec graph)
{
    if (!largest)
        return false;
    pthread_mutex_lock(&lock);
    bool is_first = true;
    for (size_t i = 0; is_first && i < min(launched_count, LAUNCHED_MAX); i++)
        is_first = launched[i] != graph;
    if (is_first)
        launched[launched_count++ % LAUNCHED_MAX] = graph;
    pthread_mutex_unlock(&lock);
    return is_first;
}

/* The driver rounds a graph's memory up, by an amount that it does not state. */
static bool lacks_room(const struct card *card)
{
    return card->accounts.free < largest + card->wanted / 2;
}

struct room graph_launch_begin(const struct origin *origin)
{
    struct room room = rescue_room(origin, DEVICE_CURRENT);
    /* Only what the shim keeps, here or in a neighbour: the need is a guess, and caches cost more.
     */
    struct need need = {.sources = SOURCES_OWN | SOURCE_NEIGHBOURS};
    for (uint64_t full; (full = room_open(&room, lacks_room)) && room_make(&room, need, full);)
        continue;
    return room;
}

void graph_launch_end(struct room *room)
{
    uint64_t cards = room->open;
    room_close(room, KEEP_AS_IS);
    request_finish_on(cards);
}
