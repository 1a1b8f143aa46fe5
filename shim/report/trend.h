/*
 * Whether the job's memory keeps growing: its latest run of new highs that came at about one pace.
 * Pure, and in a fixed space however long the job runs. It is embedded in the card, whose lock
 * guards it. All zeroes is a job that has not been sampled.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct level {
    uint64_t ms, bytes;
};

struct trend {
    struct level first, last; /* of the run */
    uint64_t rises;           /* between those two */
};

/* Call it every few seconds with what the job holds. */
void trend_sample(struct trend *trend, struct level now);

/* Whether the run is too long to be the job's start, and had not ended by `ms`. */
bool trend_is_rising(const struct trend *trend, uint64_t ms);

/* Whether the samples up to `ms` show that the job had stopped reaching new highs. */
bool trend_is_level(const struct trend *trend, uint64_t ms);
