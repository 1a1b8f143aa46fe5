/* Lengths of time as people write and read them, in milliseconds. Pure. */
#pragma once

#include <stdint.h>

#define DURATION_LONGEST (UINT64_C(365) * 24 * 3600 * 1000)

/* Parses "90s", "10m", "1h30m", "1.5 hours" or "0". Returns NULL, or else a phrase that says what
 * is wrong, and then leaves `ms` alone. */
const char *duration_parse(const char *string, uint64_t *ms);

struct duration_text {
    char text[40];
};

/* For pasting into a setting; exact: "1h30m", "2s500ms". */
struct duration_text duration_spell(uint64_t ms);

/* For reading: the same, but rounded to a second once it is that long. */
struct duration_text duration_format(uint64_t ms);
