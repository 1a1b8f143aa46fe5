#include "shim/base/duration.h"
#include "tests/unit/unit.h"

#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const struct {
    const char *typed;
    uint64_t ms;
    const char *spelt;
} good[] = {
    {"90s", 90000, "1m30s"},
    {"10m", 600000, "10m"},
    {"10M", 600000, "10m"},
    {"10 minutes", 600000, "10m"},
    {"10\u00A0min", 600000, "10m"},
    {"1h30m", 5400000, "1h30m"},
    {"1 hour 30 mins", 5400000, "1h30m"},
    {"1.5h", 5400000, "1h30m"},
    {".25s", 250, "250ms"},
    {"2500ms", 2500, "2s500ms"},
    {"2d", 172800000, "2d"},
    {"365d", DURATION_LONGEST, "365d"},
    {"0", 0, "0s"},
    {"0m", 0, "0s"},
};

TEST_LOOP(a_duration_means_what_was_typed_and_is_spelt_exactly, COUNT(good))
{
    uint64_t ms = 1;
    ck_assert_pstr_eq(duration_parse(good[_i].typed, &ms), NULL);
    ck_assert_uint_eq(ms, good[_i].ms);
    struct duration_text spelt = duration_spell(ms);
    ck_assert_str_eq(spelt.text, good[_i].spelt);
}

static const struct {
    const char *typed, *problem;
} bad[] = {
    {"10", "needs a unit"},
    {"1h30", "needs a unit"},
    {"1:30", "colon"},
    {"1,5h", "comma"},
    {"-5m", "negative"},
    {"", "not a duration"},
    {"soon", "not a duration"},
    {"5m please", "not a duration"},
    {"5w", "the unit must be"},
    {"5 minutesminutesminutes", "the unit must be"},
    {"5%", "the unit must be"},
    {"365d1s", "above a year"},
    {"99999999999999999999999d", "above a year"},
};

TEST_LOOP(a_bad_duration_is_refused_with_its_cause, COUNT(bad))
{
    uint64_t ms = 1;
    const char *problem = duration_parse(bad[_i].typed, &ms);
    ck_assert_ptr_nonnull(problem);
    ck_assert_msg(strstr(problem, bad[_i].problem), "%s", problem);
    ck_assert_uint_eq(ms, 1);
}

TEST(a_duration_is_shown_to_the_nearest_second)
{
    struct duration_text shown[] = {duration_format(999), duration_format(59500)};
    ck_assert_str_eq(shown[0].text, "999ms");
    ck_assert_str_eq(shown[1].text, "1m");
}
