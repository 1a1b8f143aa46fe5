/* All that the shim knows of one device, and the lock that guards it.
 *
 * A thread holds at most one card's lock, and the function that locks it also unlocks it. The lock
 * may be held across a call of the driver that only allocates or measures. It is never held across
 * a constructor, a launch, a question for the loader, a sleep, or anything that waits for the
 * device, as a free does. Each header here says which of its functions need it.
 *
 * Each part of a card is written by one file, named beside it. Cards and their contexts are never
 * freed or unlinked, so a pointer to one stays good. */
#pragma once

#include "pool/pool.h"
#include "shim/base/driver.h"
#include "shim/base/mutex.h"
#include "shim/card/holdings.h"
#include "shim/report/snapshot.h"
#include "shim/report/timeline.h"
#include "shim/rules/hold.h"
#include "shim/rules/loan.h"
#include "shim/share/bell.h"
#include "shim/share/board.h"
#include "shim/share/share.h"

#include <pthread.h>

enum {
    CARDS_MAX = 64,      /* a set of cards is one word; a device beyond is left alone */
    RESERVE_CHUNKS = 48, /* refills come in small pieces */
};

/* context.c; and drain.c, around its end */
struct context {
    struct card *card;
    struct context *next;
    struct pool *pool;
    const struct pool_counts *counts;
    atomic_uint generation; /* rises when it may end, and when it has; read without the lock */
    unsigned endings;       /* the gate's, that are for this context */

    /* From here on, all is zeroed when it ends. */
    bool alive; /* otherwise the struct waits to be used for the card's next context */
    CUcontext handle;
    unsigned long long id; /* the driver's; or the handle, where it has none */
    bool primary;
    bool green;     /* it may be green, and so current on one thread only: never push it */
    uint64_t peers; /* the other cards whose memory its work can reach */

    size_t estimate;              /* of its own cost, for the limit */
    size_t loaded[LIBRARY_COUNT]; /* what first handles and rescued calls took inside the driver */
    bool has_handle[LIBRARY_COUNT];
    size_t measured_live, measured_peak; /* the pool's, when the card was last counted */
};

/* reserve.c: the part of the reserve that is really allocated. */
struct reserve {
    enum reserve_method { RESERVE_UNTRIED, RESERVE_PHYSICAL, RESERVE_PLAIN } method;
    size_t held;
    size_t count;
    struct chunk {
        uint64_t handle; /* or address */
        size_t size;
        struct context *owner; /* of plain memory */
    } chunks[RESERVE_CHUNKS];
};

/* gate.h and visit.c: work in flight while the lock is let go. */
struct gate {
    unsigned visits;  /* calls that the shim added, which must not meet a capture or a reset */
    unsigned frees;   /* those of them that are freeing the shim's own memory */
    unsigned endings; /* the job's calls that may be ending a context */
};

/* accounts.c: the last measurement, kept up to date with the shim's own changes. */
struct accounts {
    uint64_t ms;
    size_t free; /* as the driver says */
    size_t live;
    size_t releasing; /* on its way back to the driver */
    struct share_view others;
    _Atomic size_t claim; /* the budget's live bytes, for other cards to compare with */
};

/* shim/room/room.c: the calls in flight that room has been made for. */
struct rooms {
    unsigned open;
    unsigned rescues; /* those of them that are not the job's own requests */
    size_t let_go;    /* of the reserve, for the rescues */
    /* As the first rescue began: */
    size_t available, unowed;
    int64_t unexplained;
    uint64_t patient_from_ms; /* until then, neighbours are known not to answer */
};

/* shim/requests/wait.c: the calls that wait for other processes. The notice says since when. */
struct waits {
    unsigned count;
    uint64_t resumes_ms; /* one has given up, and until then no other begins */
};

/* idle.c */
struct aging {
    bool active;    /* the pools' blocks are ageing */
    bool unwatched; /* and the background thread has yet to be told */
    uint64_t hits;
};

/* ordered.c: one of the driver's stream-ordered pools. */
struct ordered_pool {
    struct ordered_pool *next;
    CUmemoryPool handle;
    enum pool_state {
        ORDERED_IN_USE,
        ORDERED_SUSPENDED,
        ORDERED_ENDING, /* the job is destroying it, so the handle may soon be another's */
        ORDERED_ENDED,  /* it is forgotten once its last block is freed */
    } state;
    size_t reserved; /* as the driver last said */
    size_t used;     /* by the blocks that have not been freed */
};

/* All that a reset forgets. It is zeroed whole when the card's last context ends. */
struct epoch {
    bool started; /* whether there is a budget */
    struct budget budget;
    struct loan loan;
    struct hold hold;
    size_t balanced_at; /* 1 more than what was wanted when the reserve last had all its part */
    bool has_cache[CALLER_COUNT]; /* on this card, that can be asked for */
    enum arena_state { ARENA_UNTAKEN, ARENA_TAKING, ARENA_TAKEN } arena;
    bool has_allocated; /* the job has */
    bool announced;     /* the start has been logged and reported */
};

/* history.c: for explanations and the report. */
struct history {
    struct budget budget;          /* the last epoch's */
    struct treatment first_caller; /* whose total is the one to report */
    bool has_caller;
    size_t peak, lent;
    size_t need; /* the most that the process has had, but for its reserve and idle blocks */
    struct refusals refusals;
    struct preallocation preallocation;
    struct trend trend;
    bool has_queried;
    uint64_t counters[COUNTER_COUNT];
    struct cache_use caches;
    struct timeline timeline;

    uint64_t published_until_ms; /* runs ahead of the clock while figures change often */
    enum publication { PUBLISHED, UNPUBLISHED, PUBLISHING } publication;
};

struct card {
    struct mutex lock;
    struct condition changed; /* when a count of the gate's falls */

    /* Constant. */
    struct card *next;
    CUdevice device;
    char name[sizeof((struct snapshot *)0)->name];
    CUuuid uuid;
    size_t total;
    struct settings settings;  /* the process's, and those of the file's sections for this card */
    size_t limit;              /* 0 for none */
    size_t wanted;             /* the reserve that was asked for, or the default */
    struct budget_terms trial; /* what a card that is only observed would have; it has neither */
    bool spills; /* into host memory: the card has no size that a job could run out of */

    atomic_bool retrying_is_loaded; /* as it was when the budget started */
    bool has_listener;
    struct context *contexts;
    struct gate gate;
    struct aging aging;
    struct epoch epoch;
    struct accounts accounts;
    struct rooms rooms;
    struct waits waits;
    struct holdings holdings;
    struct ordered_pool *ordered;
    struct reserve reserve;
    struct share share;
    struct bell bell;
    struct board board; /* each part of the notice has its own writer */
    struct history history;
};

/* The card for a device, made at first use; NULL if that fails. Call it with no lock held. */
struct card *card_of(CUdevice device);

/* The LIMIT that the device's card would have. It makes none, since jobs ask the size of every
 * card. */
struct size card_limit_setting(CUdevice device, size_t total);

/* The cards made so far are a list, which needs no lock. */
struct card *cards_first(void);

/* With CUHEADROOM_OBSERVE. The card is counted as ever, but has no reserve and no limit, each plan
 * is to call the driver once, and no room is made. */
static inline bool card_is_observed(const struct card *card)
{
    return card->settings.observe;
}

static inline uint64_t card_bit(const struct card *card)
{
    return UINT64_C(1) << card->device;
}

static inline void card_lock(struct card *card)
{
    mutex_lock(&card->lock);
}

/* Waits until `count`, one of the gate's, is 0; or for some seconds, since the work that it counts
 * may wait for a kernel that waits for the caller. Needs the lock, which is free meanwhile. */
void card_await(struct card *card, const unsigned *count);

static inline void card_lock_after(struct card *card, const unsigned *count)
{
    card_lock(card);
    card_await(card, count);
}

/* Checks every invariant. Returns the first that is broken, or NULL. Needs the lock. */
const char *card_check(const struct card *card);

/* Ends the process if card_check() finds a fault. Only a build with -DDEBUG calls it. */
void card_assert_sound(const struct card *card);

static inline void card_unlock(struct card *card)
{
#ifdef DEBUG
    card_assert_sound(card);
#endif
    mutex_unlock(&card->lock);
}
