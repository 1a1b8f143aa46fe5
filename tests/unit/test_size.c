#include "shim/base/size.h"
#include "tests/unit/unit.h"

#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define CARD (16 * GiB)

static const struct {
    const char *typed;
    uint64_t bytes; /* on CARD */
} good[] = {
    {"512M", 512 * MiB},
    {"2G", 2 * GiB},
    {"2GiB", 2 * GiB},
    {"2Gi", 2 * GiB},
    {"2 GB", 2 * GiB},
    {"2gib", 2 * GiB},
    {"2\u00A0GB", 2 * GiB},
    {"+2G", 2 * GiB},
    {"2.G", 2 * GiB},
    {"1.5g", 1536 * MiB},
    {".5G", 512 * MiB},
    {"0.1G", 107374182},
    {"500m", 500 * MiB},
    {"64kB", 64 * KiB},
    {"1T", TiB},
    {"1024T", SIZE_LARGEST},
    {"1048576B", MiB},
    {"8589934592B", 8 * GiB},
    {"0512M", 512 * MiB},
    {"512", 512 * MiB},
    {"512.0", 512 * MiB},
    {"1.5", 1536 * KiB},
    {"10%", CARD / 10},
    {"12.5 %", 2 * GiB},
    {"100%", CARD},
    {"1%", CARD / 100},
    {"0.1", CARD / 10},
    {".1", CARD / 10},
    {"0.10000000000000001", CARD / 10},
    {"0", 0},
    {"0.0", 0},
    {"0%", 0},
    {"0G", 0},
};

TEST_LOOP(a_size_means_what_was_typed, COUNT(good))
{
    struct size size = {0};
    ck_assert_pstr_eq(size_parse(good[_i].typed, &size), NULL);
    ck_assert_uint_eq(size_resolve(size, CARD, 1), good[_i].bytes);
}

static const struct {
    const char *typed;
    const char *cause;
} bad[] = {
    {"1", "ambiguous"},
    {"1.0", "ambiguous"},
    {"1,5G", "comma"},
    {"1,024M", "comma"},
    {"0,1", "comma"},
    {"-1", "negative"},
    {"101%", "above 100%"},
    {"100.01%", "above 100%"},
    {"1025T", "too large"},
    {"1024.5T", "too large"},
    {"18446744073709551617B", "too large"},
    {"99999999999999999999999999999999G", "too large"},
    {"8589934592", "counts MiB"},
    {"1e9", "plain digits"},
    {"1_024M", "plain digits"},
    {"1 024M", "plain digits"},
    {"0x100", "plain digits"},
    {"1.2.3G", "plain digits"},
    {"1G512M", "plain digits"},
    {"2X", "unit"},
    {"2GiBs", "unit"},
    {"2iB", "unit"},
    {"10%%", "unit"},
    {"", "not a size"},
    {".", "not a size"},
    {"G", "not a size"},
    {"nan", "not a size"},
    {"\uFF12G", "not a size"},
};

TEST_LOOP(a_bad_size_is_refused_with_its_cause_and_stores_nothing, COUNT(bad))
{
    struct size size = size_of_bytes(7);
    const char *problem = size_parse(bad[_i].typed, &size);
    ck_assert_msg(problem && strstr(problem, bad[_i].cause), "%s: %s", bad[_i].typed,
                  problem ? problem : "accepted");
    ck_assert_uint_eq(size.value, 7);
}

TEST(only_an_unset_size_gives_the_fallback)
{
    ck_assert_uint_eq(size_resolve((struct size){0}, CARD, 5), 5);
    ck_assert_uint_eq(size_resolve(size_of_bytes(0), CARD, 5), 0);
}

TEST(a_share_of_the_largest_total_does_not_overflow)
{
    ck_assert_uint_eq(size_resolve((struct size){SIZE_SHARE, SIZE_WHOLE}, UINT64_MAX, 0),
                      UINT64_MAX);
    ck_assert_uint_eq(size_resolve((struct size){SIZE_SHARE, SIZE_WHOLE / 2}, UINT64_MAX, 0),
                      UINT64_MAX / 2);
}

static const struct {
    uint64_t bytes;
    const char *shown;
    const char *spelt;
} written[] = {
    {0, "0 MiB", "0"},
    {1, "0.01 MiB", "1B"},
    {256 * KiB, "0.25 MiB", "256K"},
    {MiB - 1, "1 MiB", "1048575B"},
    {300 * MiB, "300 MiB", "300M"},
    {1023 * MiB, "1023 MiB", "1023M"},
    {GiB - KiB, "1 GiB", "1048575K"},
    {1075 * MiB, "1.05 GiB", "1075M"},
    {1536 * MiB, "1.5 GiB", "1536M"},
    {80 * GiB, "80 GiB", "80G"},
    {SIZE_LARGEST, "1048576 GiB", "1024T"},
    {UINT64_MAX, "17179869184 GiB", "18446744073709551615B"},
};

TEST_LOOP(a_size_is_shown_rounded_and_spelt_exactly, COUNT(written))
{
    struct size_text shown = size_format(written[_i].bytes);
    struct size_text spelt = size_spell(size_of_bytes(written[_i].bytes));
    ck_assert_str_eq(shown.text, written[_i].shown);
    ck_assert_str_eq(spelt.text, written[_i].spelt);
}

TEST(a_size_that_is_rounded_up_is_no_less_when_typed_as_printed)
{
    for (uint64_t bytes = 1; bytes < TiB; bytes += bytes / 97 + 1) {
        struct size_text shown = size_format(size_round_up(bytes));
        struct size typed;
        ck_assert_ptr_null(size_parse(shown.text, &typed));
        ck_assert_uint_ge(typed.value, bytes);
        ck_assert_uint_le(typed.value, bytes + max(MiB, bytes / 100));
    }
}

TEST(a_share_is_spelt_as_a_percentage)
{
    struct size_text spelt = size_spell((struct size){SIZE_SHARE, SIZE_WHOLE / 8});
    ck_assert_str_eq(spelt.text, "12.5%");
}
