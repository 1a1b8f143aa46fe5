/*
 * A card's history, in a fixed space however long the job runs. All zeroes is an empty timeline.
 * It has no lock and allocates nothing: it is embedded in the card, and the card's lock guards it.
 * It feeds only the report and the history, so it need not be kept unless one is wanted.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "shim/report/snapshot.h"

enum {
    TIMELINE_SAMPLES = 256,   /* about one for every four pixels of the page's chart */
    TIMELINE_EVENTS = 64,     /* more would not be read */
    TIMELINE_BURST_MS = 1000, /* repeats of an event this close to the first are one event */
};

/* Each kind of event: its name in C, and in JSON. */
#define EVENTS(X)                                                                                  \
    X(HANDLE, handle)   /* a constructor succeeded; bytes is its measured cost */                  \
    X(RESCUE, rescue)   /* a call succeeded after the reserve was let go; bytes is what it took */ \
    X(REFUSAL, refusal) /* bytes is the request */                                                 \
    X(LOAN, loan)       /* bytes is what was lent */                                               \
    X(FAILURE, failure) /* bytes is the allocation that failed, or 0 */                            \
    X(WAIT, wait)   /* for other processes to free memory; bytes is what was asked for, or 0 */    \
    X(RESET, reset) /* the context ended, and the budget starts afresh */

enum event_kind {
#define X(id, name) EVENT_##id,
    EVENTS(X)
#undef X
};

struct sample {
    uint64_t ms;
    uint64_t live, idle, held, libraries, rest; /* as in struct usage */
    int64_t cached;                             /* of `live`, by a framework; -1 if unknown */
};

struct event {
    uint64_t ms;    /* of the first, when repeats were merged */
    uint64_t bytes; /* the largest of the repeats */
    uint64_t count;
    const char *call; /* a string literal, or NULL */
    enum event_kind kind;
};

/* Allocations that were each larger than the one before, with none freed in between. */
struct growth {
    uint64_t count;
    uint64_t first, last, sum;
};

struct timeline {
    struct sample samples[TIMELINE_SAMPLES]; /* in order of time */
    size_t sample_count;
    uint64_t step_ms; /* old samples are thinned to the job's highest and the last of each step */

    struct event events[TIMELINE_EVENTS]; /* the earliest and the latest, in order of time */
    size_t event_count;
    uint64_t events_dropped;

    uint64_t libraries_peak; /* the most that the libraries had at once */

    struct growth growth;  /* the longest run so far */
    struct growth rising;  /* the run in progress */
    unsigned rising_stall; /* allocations since it last rose */
};

/* Records the card as it is now. Cheap, and a no-op when nothing has changed. */
void timeline_sample(struct timeline *timeline, const struct snapshot *card);

/* Records an event at the snapshot's time, and a sample with it. `call` must live for ever. */
void timeline_event(struct timeline *timeline, const struct snapshot *card, enum event_kind kind,
                    const char *call, uint64_t bytes);

/*
 * The job's allocations and frees, to spot a framework's cache that only grows. Those that the
 * cache of whole blocks serves may be left out: a size is cached only once it has been freed.
 */
void timeline_allocated(struct timeline *timeline, uint64_t bytes);
void timeline_freed(struct timeline *timeline, uint64_t bytes);
