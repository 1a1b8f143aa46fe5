/*
 * One card's figures at one instant. A snapshot is plain data: shim/card fills it in, and
 * everything in shim/report works from it without calling the driver. Sizes are in bytes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shim/base/library.h"
#include "shim/base/settings.h"
#include "shim/report/cache_use.h"
#include "shim/report/refusals.h"
#include "shim/report/trend.h"

/* Each statistic, once: its name in C, its name in JSON and metrics, and what it counts. */
#define COUNTERS(X)                                                                    \
    X(HITS, hits, "Job allocations that the pool served without the driver.")          \
    X(MISSES, misses, "Job allocations that went to the driver.")                      \
    X(REFUSALS, refusals, "Job allocations refused for lack of memory.")               \
    X(LOANS, loans, "Times that the job was lent part of the reserve.")                \
    X(HANDLES, handles, "Library handles made.")                                       \
    X(RESCUED, rescued, "Calls that succeeded after the reserve was let go for them.") \
    X(WAITS, waits, "Times that the process waited for others to free memory.")        \
    X(WAITED_MS, waited_ms, "Milliseconds spent in those waits.")                      \
    X(FAILURES, failures, "Constructors, launches, loads and library allocations that failed.")

enum counter {
#define X(id, name, help) COUNTER_##id,
    COUNTERS(X)
#undef X
        COUNTER_COUNT
};

/* One block of half the card or more, which the job took before anything else of size. */
struct preallocation {
    uint64_t bytes;   /* 0 for none */
    const void *code; /* that asked for it */
};

/* What would be in force on a card that is only observed. */
struct trial {
    bool observed;
    uint64_t reserve, shown_total;
    bool insists;    /* the job has asked again for what it was refused */
    unsigned caches; /* how many frameworks could be asked to empty theirs */
};

struct snapshot {
    uint64_t ms; /* clock_ms() when `free` was measured */

    int ordinal;
    char name[96];
    unsigned char uuid[16];

    /* As the driver reports them. Both are 0 when the card never got a context to measure in. */
    uint64_t total, free;
    uint64_t shown_total; /* what the job sees as total */
    uint64_t taken;       /* in use on the card when the budget started, the context included */

    uint64_t limit;        /* the whole job's on this card; 0 for none */
    uint64_t limit_others; /* what the job's other processes use of it */
    uint64_t limit_free;   /* what nobody uses of it */
    uint64_t limit_used;   /* by the whole job: its contexts alone can be more than the limit */

    struct size reserve_setting; /* which gives another reserve under another limit */

    uint64_t wanted;           /* the reserve that was asked for; a crowded card's `size` is less */
    uint64_t size, owed, held; /* the reserve: in force, kept from the job, really allocated */
    uint64_t lent;             /* the most of the reserve that the job has had on loan */
    enum lend_mode lend;
    bool lent_unasked;    /* it could have all of it, at the first asking */
    bool lent_by_default; /* it is PyTorch, and no setting says how much it may have */

    /* What the job has shown of its habits. */
    bool has_queried; /* it has asked how much memory there is */
    bool retries;     /* one of its allocators empties its cache and asks again */
    struct refusals refusals;
    struct preallocation preallocation;
    struct trend trend;

    uint64_t live, peak; /* `peak` is the true high mark, also behind an allocator that retries */
    uint64_t idle;       /* all that the pool has from the driver beyond `live`, arena included */
    uint64_t need;       /* a CUHEADROOM_NEED for this process: its most, with a whole reserve */
    uint64_t arena;      /* the arena's slabs, used or not; 0 without an arena */
    struct cache_use caches; /* within `live` */

    /*
     * What each library now has on the card: its allocations, and what free fell by during its
     * constructors. The slot for no library holds what rescued launches and loads were seen to
     * take.
     */
    uint64_t libraries[LIBRARY_COUNT];

    uint64_t counters[COUNTER_COUNT];

    struct trial trial;
};

/* Where the memory in use went. The parts and the driver's free add up to its total, exactly. */
struct usage {
    uint64_t live, idle, held;
    uint64_t libraries; /* the sum of `library` */
    uint64_t rest;      /* the context, kernels that loaded unseen, and other processes */
    uint64_t library[LIBRARY_COUNT];
};

/*
 * Splits the memory in use. The libraries' costs are measurements that a neighbour can disturb,
 * so where the figures come to more than is in use, they are the first to be cut.
 */
struct usage snapshot_usage(const struct snapshot *card);

/* What a slot of `libraries` is called: "cuDNN", or "kernels" for the slot of no library. */
const char *snapshot_library_name(enum library library);

/* "GPU-" and the UUID, as nvidia-smi prints it. */
struct uuid_text {
    char text[41];
};
struct uuid_text uuid_format(const unsigned char *bytes);
struct uuid_text snapshot_uuid(const struct snapshot *card);
