/* One card's budget: how much is kept from the job, what the job is shown, and what it may have.
 *
 * Pure arithmetic over a plain struct, in bytes. It calls no driver and reads no clock: the caller
 * measures, and says what happened. docs/how-it-works.md explains the rules. */
#pragma once

#include "shim/base/settings.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* The driver's page. Figures that are shown, and the reserve's chunks, are multiples of it. */
    BUDGET_GRAIN = 2 << 20,
    /* Emptying a cache waits for the device, so the second try can come seconds after the first. */
    BUDGET_RETRY_MS = 5000,
};

struct budget_terms {
    size_t total;  /* the card's size, or the limit */
    size_t wanted; /* the reserve asked for */
    enum total_mode total_mode;
    enum lend_mode lend_mode;
    bool retries; /* the job's allocator is known to empty its cache and ask again */
};

struct budget {
    struct budget_terms terms;
    size_t shown_total; /* fixed at the start */
    size_t taken;       /* in use by others at the start, the job's own context included */

    size_t spare; /* what would be free without the shim */
    size_t live;  /* what the job holds */
    size_t peak;  /* the most that it has held; for an allocator that retries, just `live` */
    size_t size;  /* the reserve: `wanted`, or less on a crowded card */
    size_t owed;  /* the part of `spare` that is now kept from the job */

    bool has_handle;     /* a library has made a handle, so the largest cost is paid */
    bool lending;        /* a loan is open, until the job's next free */
    size_t scraps_until; /* tiny requests are lent unasked up to this much `live`; 0 until one is */
    size_t refused;      /* the request last refused, or 0 */
    uint64_t refused_ms;
    bool emptying; /* the allocator retries, and has asked for nothing since that refusal */
};

enum verdict { VERDICT_GRANT, VERDICT_LEND, VERDICT_REFUSE };

struct ask {
    size_t asked; /* the size as the job gave it, by which a retry is known */
    size_t bytes; /* what it will take from the card */
    uint64_t now_ms;
    bool last_chance; /* the job cannot retry now, as during capture */
};

/* The reserve for a card of `total` bytes when none is asked for. */
size_t budget_default_reserve(size_t total);

void budget_start(struct budget *budget, struct budget_terms terms, size_t spare, size_t live);

/* Takes in a new measurement, and lets the reserve shrink or refill. */
void budget_update(struct budget *budget, size_t spare, size_t live);

/* The job held `live` bytes at some moment between two measurements. */
void budget_note_peak(struct budget *budget, size_t live);

/* The most that the job may take without a loan. */
size_t budget_offer(const struct budget *budget);

/* What the job is told is free, given `extra` bytes of its own that it could use as well. */
size_t budget_shown_free(const struct budget *budget, size_t extra);

/* Judges a request. This may open a loan, and may learn that the allocator retries. */
enum verdict budget_judge(struct budget *budget, struct ask ask);

/* The request was refused, by the budget or by the driver. */
void budget_refused(struct budget *budget, struct ask ask);

/* The job has freed something. */
static inline void budget_freed(struct budget *budget)
{
    budget->lending = false;
}

/* How much of `owed` should be really allocated. What is held beyond this may stay. */
size_t budget_to_hold(const struct budget *budget);

/* How much of `held` may stay if the job takes `bytes` more. */
size_t budget_to_keep(const struct budget *budget, size_t held, size_t bytes);

/* Whether the job's taking `bytes` more leaves too little beside the reserve to keep idle blocks.
 */
bool budget_is_tight(const struct budget *budget, size_t free, size_t bytes);

/* How much to hold again after letting go, on a card that had `free_before` free until then. */
size_t budget_to_retake(const struct budget *budget, size_t free_before);

static inline size_t whole_grains(size_t bytes)
{
    return bytes - bytes % BUDGET_GRAIN;
}
