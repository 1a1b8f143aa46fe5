/* One card's budget: how much is kept from the job, and what the job is shown and offered.
 *
 * Pure arithmetic over a plain struct, in bytes. It calls no driver and reads no clock: the caller
 * measures, and says what happened. docs/how-it-works.md explains the rules. */
#pragma once

#include "shim/rules/callers.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The driver's page. What is shown is rounded to it, and so are the reserve's chunks. */
enum { BUDGET_GRAIN = 2 << 20 };

struct budget_terms {
    size_t total;  /* the card's size, or the limit */
    size_t wanted; /* the reserve asked for */
    enum total_mode total_mode;
    enum lend_mode lend_mode;
    bool fixed; /* see settings_fix_reserve() */
};

struct budget {
    struct budget_terms terms;
    /* As they were at the start, so that no caller sees its total change. */
    size_t taken; /* in use by others, the job's own context included */
    size_t first_size;

    size_t spare; /* what would be free without the shim */
    size_t live;  /* what the job holds */
    size_t peak;  /* the most that it has held; for an allocator that retries, just `live` */
    size_t size;  /* the reserve: `wanted`, or less on a crowded card */
    size_t owed;  /* the part of `spare` that is now kept from the job */

    bool has_handle; /* a library has made a handle, so the largest cost is paid */
    bool retries;    /* one of the job's allocators empties its cache and asks again */
    bool takes_all;  /* one of them may take the whole reserve */
};

/* The reserve for a card of `total` bytes when none is asked for. */
size_t budget_default_reserve(size_t total);

void budget_start(struct budget *budget, struct budget_terms terms, size_t spare, size_t live);

/* Takes in a new measurement, and lets the reserve shrink or refill. */
void budget_update(struct budget *budget, size_t spare, size_t live);

/* A caller that is treated so has asked for memory. */
void budget_meet(struct budget *budget, const struct treatment *caller);

/* Neighbours have let go of their reserves since the budget was as `before`. What that has added is
 * owed first, up to one whole reserve: they will ask for it in turn. */
void budget_inherit(struct budget *budget, const struct budget *before);

/* The job held `live` bytes at some moment between two measurements. */
void budget_note_peak(struct budget *budget, size_t live);

/* The most that the job may take without a loan. */
size_t budget_offer(const struct budget *budget);

/* The most that the job may take if it leaves half the reserve. */
size_t budget_all_but_half(const struct budget *budget);

/* What a caller is told. `extra` is memory of the job's own that it could use as well. */
size_t budget_shown_total(const struct budget *budget, const struct treatment *caller);
size_t budget_shown_free(const struct budget *budget, const struct treatment *caller, size_t extra);

/* How much of `owed` should be really allocated. What is held beyond this may stay. */
size_t budget_to_hold(const struct budget *budget);

/* How much of `held` may stay if the job takes `bytes` more. */
size_t budget_to_keep(const struct budget *budget, size_t held, size_t bytes);

/* Whether taking `bytes` more leaves too little beside the reserve to keep idle blocks. */
bool budget_is_tight(const struct budget *budget, size_t free, size_t bytes);

/* How much to hold again after letting go, on a card that had `free_before` free until then. */
size_t budget_to_retake(const struct budget *budget, size_t free_before);

static inline size_t whole_grains(size_t bytes)
{
    return bytes - bytes % BUDGET_GRAIN;
}
