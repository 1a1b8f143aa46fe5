/*
 * The job's refused requests that it has not been granted since. Pure. It has no lock: it is
 * embedded in the card, and the card's lock guards it. All zeroes is a job that lacks nothing.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A refused request, with the figures of that moment: by exit the job has freed everything. */
struct refusal {
    uint64_t bytes;    /* what was asked for; 0 when there is no refusal to tell of */
    uint64_t ms;       /* clock_ms() */
    uint64_t since_ms; /* of the first, if the job has kept asking in vain */
    uint64_t offer;    /* the most that would have been granted */
    uint64_t kept;     /* what the reserve kept from the job on top of that */
    bool withheld; /* the card had the memory, and the reserve, the limit or the arena refused */
    bool last_try; /* its allocator is not expected to ask again */
    bool probe;    /* the job is taking whatever there is, and has come down to crumbs */
};

struct refusals {
    struct refusal latest;
    struct refusal withheld; /* the latest of that kind, which other refusals must not hide */
};

/* Works out `since_ms` and `probe`. */
void refusals_add(struct refusals *refusals, struct refusal refusal);

static inline void refusals_granted(struct refusals *refusals, uint64_t bytes)
{
    if (bytes >= refusals->latest.bytes)
        refusals->latest.bytes = 0;
    if (bytes >= refusals->withheld.bytes)
        refusals->withheld.bytes = 0;
}
