#include "shim/base/size.h"

#include "shim/base/number.h"
#include "shim/base/text.h"

#include <inttypes.h>
#include <string.h>

_Static_assert(SIZE_WHOLE == NUMBER_ONE, "a share is a number's fraction");
_Static_assert(SIZE_LARGEST <= NUMBER_LARGEST, "every size can be read");

/* No card has this many MiB: whoever writes such a bare number means bytes. */
#define BARE_LARGEST (4 * TiB / MiB)

/* The bytes in a unit such as "G", "Gi", "GB" or "GiB"; 0 if it is none. */
static uint64_t read_unit(const char *unit)
{
    static const char prefixes[] = "kmgt";
    if (text_is_word(unit, "b"))
        return 1;
    const char *prefix = memchr(prefixes, text_lower(*unit), sizeof prefixes - 1);
    if (!prefix)
        return 0;
    unit += text_lower(unit[1]) == 'i' ? 2 : 1;
    return !*unit || text_is_word(unit, "b") ? KiB << (10 * (prefix - prefixes)) : 0;
}

static const char *as_bytes(struct number number, uint64_t unit, struct size *size)
{
    uint64_t fraction = number_part_of(unit, number.billionths);
    if (number.whole > (SIZE_LARGEST - fraction) / unit)
        return "it is too large";
    *size = size_of_bytes(number.whole * unit + fraction);
    return NULL;
}

/* `whole` is what the number would be for all of the card: 1, or 100 for a percentage. */
static const char *as_share(struct number number, uint64_t whole, struct size *size)
{
    if (number.whole > whole || (number.whole == whole && number.billionths))
        return "a share cannot be above 100%";
    uint64_t share = (number.whole * SIZE_WHOLE + number.billionths) / whole;
    *size = (struct size){share ? SIZE_SHARE : SIZE_BYTES, share};
    return NULL;
}

static const char *as_bare_number(struct number number, struct size *size)
{
    if (number.whole == 0)
        return as_share(number, 1, size);
    if (number.whole == 1 && number.billionths == 0)
        return "a bare 1 is ambiguous, so write 100% or 1M";
    if (number.whole > BARE_LARGEST)
        return "a bare number counts MiB, so add B if it is bytes";
    return as_bytes(number, MiB, size);
}

const char *size_parse(const char *string, struct size *size)
{
    struct number number;
    const char *rest = number_read(string, &number);
    if (!rest)
        return *string == '-' ? "a size cannot be negative" : "it is not a size";
    if (*rest == ',')
        return "a comma is ambiguous, so write 1.5G or 1500M";

    rest = number_skip_spaces(rest);
    if (!*rest)
        return as_bare_number(number, size);
    if (strcmp(rest, "%") == 0)
        return as_share(number, 100, size);
    uint64_t unit = read_unit(rest);
    if (unit)
        return as_bytes(number, unit, size);
    return strpbrk(rest, "0123456789") ? "it must be one number in plain digits, then a unit"
                                       : "the unit must be B, K, M, G, T or %";
}

uint64_t size_resolve(struct size size, uint64_t total, uint64_t fallback)
{
    if (size.kind == SIZE_UNSET)
        return fallback;
    return size.kind == SIZE_SHARE ? number_part_of(total, size.value) : size.value;
}

/* Writes `value / scale`, where `scale` is a power of ten, without trailing zeros. */
static struct size_text decimal(uint64_t value, uint64_t scale, const char *unit)
{
    struct size_text result;
    struct text text = text_over(result.text, sizeof result.text);
    text_format(&text, "%" PRIu64 "%s", value / scale, value % scale ? "." : "");
    while ((value %= scale) != 0) {
        scale /= 10;
        text_format(&text, "%" PRIu64, value / scale);
    }
    text_add(&text, unit);
    return result;
}

static uint64_t hundredths(uint64_t bytes, uint64_t unit)
{
    return bytes / unit * 100 + (bytes % unit * 100 + unit / 2) / unit;
}

struct size_text size_format(uint64_t bytes)
{
    if (bytes >= GiB - MiB / 2)
        return decimal(hundredths(bytes, GiB), 100, " GiB");
    if (bytes >= MiB)
        return decimal((bytes + MiB / 2) / MiB, 1, " MiB");
    uint64_t small = hundredths(bytes, MiB);
    return decimal(bytes && !small ? 1 : small, 100, " MiB");
}

uint64_t size_round_up(uint64_t bytes)
{
    if (bytes <= GiB)
        return (bytes + MiB - 1) / MiB * MiB;
    uint64_t part = (bytes % GiB * 100 + GiB - 1) / GiB;
    return bytes / GiB * GiB + part * GiB / 100;
}

struct size_text size_spell(struct size size)
{
    static const char units[][2] = {"B", "K", "M", "G", "T"};
    if (size.kind == SIZE_UNSET)
        return (struct size_text){""};
    if (size.value == 0)
        return (struct size_text){"0"};
    if (size.kind == SIZE_SHARE)
        return decimal(size.value, SIZE_WHOLE / 100, "%");

    size_t unit = 0;
    for (; size.value % KiB == 0 && unit + 1 < sizeof units / sizeof *units; unit++)
        size.value /= KiB;
    return decimal(size.value, 1, units[unit]);
}
