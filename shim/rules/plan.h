/* What to do next about a request for memory: call the driver, make room first, wait, or refuse.
 *
 * Pure, and the one home of every exception. The caller measures the card, does what the plan says,
 * notes in the request what it has tried, and asks again until the driver has given the memory or
 * the plan is to refuse. */
#pragma once

#include "shim/base/library.h"
#include "shim/rules/loan.h"
#include "shim/rules/reach.h"

/* More than any handle or kernel is known to cost. With this much free a constructor needs no help,
 * and a larger fall in free memory during one was a neighbour's doing. */
#define PLAN_FIRST_COST_MAX GiB

/* Where room can come from, cheapest first. A set of them is an unsigned. */
enum source {
    SOURCE_POOL = 1 << 0,       /* the pool's idle blocks */
    SOURCE_RESERVE = 1 << 1,    /* this process's reserve */
    SOURCE_CACHES = 1 << 2,     /* PyTorch's and CuPy's, in this process */
    SOURCE_NEIGHBOURS = 1 << 3, /* other processes' reserves and idle blocks */
    SOURCES_OWN = SOURCE_POOL | SOURCE_RESERVE,
    SOURCES_ALL = SOURCES_OWN | SOURCE_CACHES | SOURCE_NEIGHBOURS,
};

/* What a call wants of those sources. */
struct need {
    unsigned sources;
    size_t held;     /* how much of the reserve may stay held */
    bool arena;      /* an empty arena is to go too, though it cannot be had back */
    bool ordered;    /* the driver's stream-ordered pools are to be trimmed too */
    bool while_idle; /* no call needs the caches, so they stay if the job resumes */
    enum reach reach;
};

/* A card at one instant. Sizes are in bytes. */
struct figures {
    const struct budget *budget; /* NULL until there is one, or if the card cannot be measured */
    const struct loan *loan;
    size_t capacity;      /* the card's real size; SIZE_MAX if it spills into host memory */
    size_t free;          /* as the driver says */
    size_t available;     /* the part of that which the limit and other processes leave us */
    size_t held;          /* of the reserve */
    size_t idle;          /* in the pool */
    size_t arena_unused;  /* of the arena's slabs */
    size_t libraries;     /* what they have taken so far */
    size_t limit_free;    /* what nobody uses of the job's limit, if it has one */
    bool pool_can_give;   /* SOURCE_POOL has something to give, or is giving it just now */
    bool observed;        /* the shim is to change nothing */
    bool limited;         /* the job has a limit */
    bool yields;          /* the process has memory that the driver would take back to make room */
    bool may_hold;        /* the reserve may grow now */
    bool library_waiting; /* a constructor or a repeated call of this process's is in flight */
    bool others_waiting;  /* another process has let its reserve go for one */
    bool others_hold;     /* another of the job's processes holds a reserve */
};

struct request {
    struct ask ask;
    enum library library; /* LIBRARY_NONE for the job */
    bool constructing;    /* it comes from inside a handle's constructor */
    bool optional;        /* it is the shim's own idea, so nothing is lent to it */
    bool may_wait;        /* for other processes: waiting is on, and this is no probe */

    size_t held; /* of the reserve, when the request came */

    /* What has been tried so far. */
    unsigned sources;
    unsigned failures; /* of the driver's */
    bool has_held;
    bool was_passed_on; /* the driver failed it before there was any plan */
};

enum action {
    ACTION_CALL,
    ACTION_MAKE_ROOM,
    ACTION_HOLD, /* hold all that is owed, so that the driver can be asked without risk to it */
    ACTION_WAIT, /* for other processes to free memory, and then start afresh */
    ACTION_REFUSE,
};

struct plan {
    enum action action;
    struct need need; /* for ACTION_MAKE_ROOM */
    size_t keep;      /* how much of the reserve should be held once the request has been met */
    size_t lent;      /* how much of the request the reserve pays for */
    size_t shortfall; /* for ACTION_WAIT: how much they must free */
    bool past_limit;  /* the call is made even if the job's limit has no room for it */
};

struct plan plan_request(const struct figures *figures, const struct request *request);

/* Notes in the request that the driver has run out of memory for it. */
void plan_note_failure(struct request *request);

/* Notes which sources have now been tried, and whether the last of them made any room. */
void plan_note_room(struct request *request, unsigned tried, bool made);

/* Notes that a wait is over: every source is worth trying again, or else the request is given up.
 */
void plan_note_wait(struct request *request, bool goes_on);

/* Whether a call that names no size, and has failed, may have done so for lack of memory. */
bool plan_card_is_full(size_t available, size_t total);

/* How much a stream-ordered pool must be granted before it may grow by `shortfall`; or 0 if the
 * driver can be left to it. */
size_t plan_pool_growth(const struct figures *figures, size_t shortfall);
