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
#include "shim/card/holdings.h"
#include "shim/report/snapshot.h"
#include "shim/report/timeline.h"
#include "shim/rules/loan.h"
#include "shim/share/share.h"

#include <pthread.h>

enum {
    CARDS_MAX = 64,      /* a set of cards is one word; a device beyond is left alone */
    RESERVE_CHUNKS = 48, /* refills come in small pieces */
    ORDERED_POOLS = 64,  /* frameworks make one for each card; any beyond go uncounted */
};

/* context.c */
struct context {
    struct card *card;
    struct context *next;
    struct pool *pool;
    const struct pool_counts *counts;
    atomic_uint generation; /* how many contexts have ended in this struct; read without the lock */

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
    unsigned waiters; /* for one of these counts to fall */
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
};

/* idle.c */
struct aging {
    bool active; /* the background thread is ageing the pools' blocks */
    uint64_t hits;
};

/* ordered.c: the driver's stream-ordered pools in use. What they have reserved is the job's. */
struct ordered {
    CUmemoryPool pools[ORDERED_POOLS];
    size_t count;
    size_t reserved;
};

/* All that a reset forgets. It is zeroed whole when the card's last context ends. */
struct epoch {
    bool started; /* whether there is a budget */
    struct budget budget;
    struct loan loan;
    struct ordered ordered;
    enum arena_state { ARENA_UNTAKEN, ARENA_TAKING, ARENA_TAKEN } arena;
    bool has_allocated; /* the job has */
    bool announced;     /* the start has been logged and reported */
};

/* history.c: for explanations and the report. */
struct history {
    struct budget budget; /* the last epoch's */
    size_t peak, lent;
    struct refusal refusal;
    uint64_t counters[COUNTER_COUNT];
    struct timeline timeline;
};

struct card {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* when a count of the gate's falls */

    /* Constant. */
    struct card *next;
    CUdevice device;
    char name[sizeof((struct snapshot *)0)->name];
    CUuuid uuid;
    size_t total;
    size_t limit;  /* 0 for none */
    size_t wanted; /* the reserve that was asked for, or the default */
    bool spills;   /* into host memory: the card has no size that a job could run out of */

    atomic_bool allocator_retries; /* as far as the loaded libraries tell */
    struct context *contexts;
    struct gate gate;
    struct aging aging;
    struct epoch epoch;
    struct accounts accounts;
    struct rooms rooms;
    struct holdings holdings;
    struct reserve reserve;
    struct share share;
    struct history history;
};

/* The card for a device, made at first use; NULL if that fails. Call it with no lock held. */
struct card *card_of(CUdevice device);

/* The cards made so far are a list, which needs no lock. */
struct card *cards_first(void);

static inline uint64_t card_bit(const struct card *card)
{
    return UINT64_C(1) << card->device;
}

static inline void card_lock(struct card *card)
{
    pthread_mutex_lock(&card->lock);
}

/* Locks the card once `count`, one of its gate's, is 0; or after some seconds, since the work that
 * it counts may wait for a kernel that waits for the caller. */
void card_lock_after(struct card *card, const unsigned *count);

/* Checks every invariant. Returns the first that is broken, or NULL. Needs the lock. */
const char *card_check(const struct card *card);

/* Ends the process if card_check() finds a fault. Only a build with -DDEBUG calls it. */
void card_assert_sound(const struct card *card);

static inline void card_unlock(struct card *card)
{
#ifdef DEBUG
    card_assert_sound(card);
#endif
    pthread_mutex_unlock(&card->lock);
}
