/* Sizes as people write and read them. Pure functions; the locale plays no part. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define KiB (UINT64_C(1) << 10)
#define MiB (UINT64_C(1) << 20)
#define GiB (UINT64_C(1) << 30)
#define TiB (UINT64_C(1) << 40)

/* No size is parsed above this, so that sums and small multiples of sizes cannot overflow. */
#define SIZE_LARGEST (1024 * TiB)

/* A share is counted in billionths: every share that a person types is exact. */
#define SIZE_WHOLE UINT64_C(1000000000)

enum size_kind { SIZE_UNSET, SIZE_BYTES, SIZE_SHARE };

/* All zeros is an unset size. A parsed zero is always SIZE_BYTES. */
struct size {
    enum size_kind kind;
    uint64_t value; /* bytes, or billionths of a total */
};

/* Parses "512M", "2 GiB", "1.5g", "1048576B", "10%", "0.1", or a bare number of MiB above 1.
 * Returns NULL, or else a phrase that says what is wrong, and then leaves `size` alone. */
const char *size_parse(const char *string, struct size *size);

/* In bytes: a share is taken of `total`, and an unset size gives `fallback`. */
uint64_t size_resolve(struct size size, uint64_t total, uint64_t fallback);

/* Returned by value so that it can be used in place: log_warn("%s", size_format(n).text). */
struct size_text {
    char text[32];
};

/* For reading, rounded to the nearest: "0 MiB", "0.25 MiB", "300 MiB", "1.5 GiB", "79.15 GiB".
 * Only zero gives "0 MiB". */
struct size_text size_format(uint64_t bytes);

/* At least `bytes`, and such that what size_format() prints of it is no less when parsed. */
uint64_t size_round_up(uint64_t bytes);

/* For pasting into a setting; exact, so round first: "768M", "2G", "1000B", "12.5%". An unset
 * size gives "". */
struct size_text size_spell(struct size size);

static inline struct size size_of_bytes(uint64_t bytes)
{
    return (struct size){SIZE_BYTES, bytes};
}

static inline size_t min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 if b is more. */
static inline size_t minus(size_t a, size_t b)
{
    return a > b ? a - b : 0;
}
