/* Decimal numbers as people type them, without floating point, whose parsing would follow the job's
 * locale. Pure. */
#pragma once

#include <stdint.h>

#define NUMBER_ONE UINT64_C(1000000000) /* in billionths */
#define NUMBER_LARGEST (UINT64_C(1) << 50)

struct number {
    uint64_t whole;      /* stops growing once it is above NUMBER_LARGEST */
    uint64_t billionths; /* further digits are dropped */
};

/* Returns the end of the number, or NULL if there is none. */
const char *number_read(const char *at, struct number *number);

/* Skips what may stand between a number and its unit. */
const char *number_skip_spaces(const char *at);

/* `amount` times a fraction of at most one, rounded down, without overflow. */
uint64_t number_part_of(uint64_t amount, uint64_t billionths);
