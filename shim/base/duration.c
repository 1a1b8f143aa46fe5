#include "shim/base/duration.h"

#include "shim/base/number.h"
#include "shim/base/text.h"

#include <inttypes.h>
#include <string.h>

enum { SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR };
enum { UNITS = 5, SPELLINGS = 5 };

static const struct unit {
    uint64_t ms;
    char words[SPELLINGS][8]; /* the first is the one to write */
} units[UNITS] = {
    {DAY, {"d", "day", "days"}},
    {HOUR, {"h", "hr", "hrs", "hour", "hours"}},
    {MINUTE, {"m", "min", "mins", "minute", "minutes"}},
    {SECOND, {"s", "sec", "secs", "second", "seconds"}},
    {1, {"ms"}},
};

/* Moves past a unit and returns its length; or returns 0. */
static uint64_t read_unit(const char **at)
{
    struct text word = TEXT_ON_STACK(2 * sizeof *units->words);
    for (; text_lower(**at) >= 'a' && text_lower(**at) <= 'z'; ++*at)
        text_add_bytes(&word, *at, 1);
    for (const struct unit *unit = units; word.length && unit < units + UNITS; unit++)
        for (size_t i = 0; i < SPELLINGS; i++)
            if (text_is_word(word.data, unit->words[i]))
                return unit->ms;
    return 0;
}

const char *duration_parse(const char *string, uint64_t *ms)
{
    if (strchr(string, ':'))
        return "a colon is ambiguous, so write 1h30m or 1m30s";
    if (strchr(string, ','))
        return "a comma is ambiguous, so write 1.5h or 1500s";
    uint64_t sum = 0;
    const char *at = string;
    do {
        struct number number;
        if (!(at = number_read(at, &number)))
            return *string == '-' ? "a duration cannot be negative" : "it is not a duration";
        at = number_skip_spaces(at);
        if (!*at && (number.whole || number.billionths))
            return "each number needs a unit, such as s or m";
        uint64_t unit = *at ? read_unit(&at) : 1;
        if (!unit)
            return "the unit must be s, m, h or d";
        if (number.whole <= DURATION_LONGEST / unit)
            sum += number.whole * unit + number_part_of(unit, number.billionths);
        if (number.whole > DURATION_LONGEST / unit || sum > DURATION_LONGEST)
            return "it is above a year";
    } while (*(at = number_skip_spaces(at)));
    *ms = sum;
    return NULL;
}

struct duration_text duration_spell(uint64_t ms)
{
    struct duration_text result;
    struct text text = text_over(result.text, sizeof result.text);
    text_add(&text, ms ? "" : "0s");
    for (const struct unit *unit = units; ms; ms %= unit->ms, unit++)
        if (ms >= unit->ms)
            text_format(&text, "%" PRIu64 "%s", ms / unit->ms, unit->words[0]);
    return result;
}

struct duration_text duration_format(uint64_t ms)
{
    return duration_spell(ms < SECOND ? ms : (ms + SECOND / 2) / SECOND * SECOND);
}
