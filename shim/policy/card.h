/* All that the shim knows of one device, and the lock that guards it.
 *
 * A thread holds at most one card's lock. It may hold it across a call of the driver that only
 * allocates or measures, but never across a constructor, a launch, a question for the loader or
 * anything that waits for the device, as a free does. A function whose comment says "may unlock"
 * returns with the lock held, but other threads may have changed the card meanwhile.
 *
 * Cards and their contexts are never freed or unlinked, so a pointer to one stays good. */
#pragma once

#include "pool/pool.h"
#include "shim/base/driver.h"
#include "shim/policy/budget.h"
#include "shim/policy/holdings.h"
#include "shim/policy/ordered.h"
#include "shim/policy/reserve.h"
#include "shim/report/snapshot.h"
#include "shim/report/timeline.h"
#include "shim/share/share.h"

#include <pthread.h>

enum { CARDS_MAX = 64 }; /* a set of cards is one word; a device beyond is left alone */

struct context {
    struct card *card;
    struct context *next;
    struct pool *pool;
    const struct pool_counts *counts;

    bool alive; /* otherwise the struct waits to be used for the card's next context */
    CUcontext handle;
    unsigned long long id; /* the driver's; or the handle, where it has none */
    bool primary;
    bool may_borrow; /* a green context can be current on one thread only, so it may not be */
    uint64_t peers;  /* the other cards whose memory its work can reach */

    size_t estimate;              /* of its own cost, for the limit */
    size_t loaded[LIBRARY_COUNT]; /* what first handles and rescued calls took inside the driver */
    bool has_handle[LIBRARY_COUNT];
    size_t measured_live, measured_peak; /* the pool's, when the card was last measured */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped for the reader */
struct card {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* when `busy` or `trimming` falls */

    /* Constant. */
    struct card *next;
    CUdevice device;
    char name[sizeof((struct snapshot *)0)->name];
    CUuuid uuid;
    size_t total;
    size_t limit; /* 0 for none */
    bool spills;  /* into host memory: the card has no size that a job could run out of */

    struct context *contexts;
    struct holdings holdings;
    struct ordered ordered;
    struct reserve reserve;
    struct share share;
    bool joined;

    bool started; /* whether there is a budget */
    struct budget budget;
    bool allocator_retries; /* as far as the loaded libraries tell */
    bool has_arena;
    bool has_allocated;   /* the job has, since the start */
    bool ticking;         /* the keeper is ageing the pools' blocks */
    uint64_t hits_seen;   /* by the keeper */
    _Atomic size_t claim; /* the budget's live bytes, for other cards to compare with */

    /* The last measurement, kept up to date with the shim's own changes. */
    uint64_t measured_ms;
    size_t measured_live;
    size_t free; /* as the driver says */
    struct share_view others;

    /* Work in flight while the lock is let go. */
    unsigned busy;     /* calls that the shim added, which must not meet a capture or a reset */
    unsigned trimming; /* those of them that are freeing the shim's own memory */
    size_t releasing;  /* bytes on their way back to the driver */
    unsigned waiters;  /* in card_await */
    unsigned ending;   /* calls that may be ending a context */

    /* Constructors and retries in flight; see room.h. */
    unsigned rooms;
    size_t let_go;
    size_t free_before;
    size_t unowed_before; /* a handle that costs more than this has drawn on the reserve */
    int64_t unexplained_before;

    /* For the report. */
    bool reported;
    size_t peak, lent;
    struct refusal refusal;
    uint64_t counters[COUNTER_COUNT];
    struct timeline timeline;
};

/* Where this process's memory on the card is, in bytes. */
struct card_usage {
    size_t live;      /* the job's */
    size_t idle;      /* the pool's, that could be given back */
    size_t slab_free; /* the arena's, that could not: the budget counts it as live */
    size_t library[LIBRARY_COUNT];
    size_t libraries;
    size_t doubtful; /* the part of `libraries` that is not charged to a limit */
    size_t all;      /* the parts above, and what is held or on its way back to the driver */
    size_t contexts; /* estimated */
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

static inline void card_unlock(struct card *card)
{
    pthread_mutex_unlock(&card->lock);
}

/* Waits for one of the counts of work in flight to reach 0, but only for some seconds: that work
 * may wait for a kernel that waits for the caller. May unlock. */
void card_await(struct card *card, const unsigned *count);

/* Ends a piece of work that was counted in `busy`. */
static inline void card_done(struct card *card)
{
    if (--card->busy == 0 && card->waiters)
        pthread_cond_broadcast(&card->changed);
}

struct card_usage card_usage(const struct card *card);

/* Asks the driver what is free, and updates the budget if there is one. One of the card's contexts
 * must be current. On failure, as after a sticky error, the old figures stay. */
CUresult card_measure(struct card *card);

/* Updates the budget from the figures at hand. */
void card_recount(struct card *card);

/* Starts the budget, if there is none, from a measurement just made. */
void card_start(struct card *card);

/* What this process could take now: the driver's free, as far as the limit and others allow. */
size_t card_room(const struct card *card);

/* Claims `bytes` more under the job's limit, and says whether they fit. */
bool card_charge(struct card *card, size_t bytes);

/* Tells the user's other processes, and the timeline, how things stand. */
void card_publish(struct card *card);

/* Counts an event and records it in the timeline. */
void card_event(struct card *card, enum event_kind kind, const char *call, size_t bytes);

void card_snapshot(const struct card *card, struct snapshot *snapshot);
