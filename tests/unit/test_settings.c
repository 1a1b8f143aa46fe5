/* The parser. What a process prints about its own settings is tested in test_log.c. */
#include "shim/base/settings_table.h"
#include "tests/unit/unit.h"

#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define PARSE(...) parse((char *[]){__VA_ARGS__, NULL})

static struct settings parsed;
static int complaints;
static char complaint[1024];

static void remember(void *context, const struct settings_mistake *mistake)
{
    (void)context;
    struct text text = text_over(complaint, sizeof complaint);
    text_add(&text, mistake->message);
    complaints++;
}

static void parse(char *const *environment)
{
    complaints = 0;
    settings_parse(&parsed, environment, &(struct settings_listener){.complain = remember});
}

static void assert_one_complaint(const char *part)
{
    ck_assert_int_eq(complaints, 1);
    ck_assert_msg(strstr(complaint, part), "no \"%s\" in: %s", part, complaint);
}

TEST(with_nothing_set_the_defaults_apply)
{
    PARSE("PATH=/bin", "_CUHEADROOM_JOB=x", "MY_CUHEADROOM_LOG=x", "no equals sign");
    ck_assert_int_eq(complaints, 0);
    ck_assert(parsed.reserve.kind == SIZE_UNSET && parsed.arena.kind == SIZE_UNSET &&
              parsed.limit.kind == SIZE_UNSET);
    ck_assert(parsed.total == TOTAL_AUTO && parsed.lend == LEND_AUTO && parsed.pool == POOL_AUTO &&
              parsed.log == LOG_LEVEL_WARN && !parsed.disable);
    ck_assert(!*parsed.job && !*parsed.state && !*parsed.report);
}

TEST(a_cleared_environment_is_an_empty_one)
{
    parsed.disable = 1;
    parse(NULL);
    ck_assert(!parsed.disable);
}

TEST(each_variable_sets_its_own_field)
{
    PARSE("CUHEADROOM_RESERVE=1G", "CUHEADROOM_TOTAL=fit", "CUHEADROOM_LEND=always",
          "CUHEADROOM_POOL=off", "CUHEADROOM_ARENA=2G", "CUHEADROOM_LIMIT=25%",
          "CUHEADROOM_JOB=a=b c", "CUHEADROOM_STATE=/run/x", "CUHEADROOM_REPORT=r-%p.json",
          "CUHEADROOM_LOG=TRACE", "CUHEADROOM_DISABLE=1");
    ck_assert_int_eq(complaints, 0);
    ck_assert(parsed.reserve.value == GiB && parsed.arena.value == 2 * GiB);
    ck_assert_uint_eq(size_resolve(parsed.limit, 16 * GiB, 0), 4 * GiB);
    ck_assert(parsed.total == TOTAL_FIT && parsed.lend == LEND_ALWAYS && parsed.pool == POOL_OFF &&
              parsed.log == LOG_LEVEL_TRACE && parsed.disable);
    ck_assert_str_eq(parsed.job, "a=b c");
    ck_assert_str_eq(parsed.state, "/run/x");
    ck_assert_str_eq(parsed.report, "r-%p.json");
}

static const char *const wrapped[] = {
    "2G\r",          " 2G\t",    "\"2G\"",         "'2G'",           "\"2G\"\r",
    " ' 2 G ' \r\n", "\"'2G'\"", "\u201C2G\u201D", "\uFEFF2G\u00A0",
};

TEST_LOOP(blanks_quotes_and_line_ends_around_a_value_are_ignored, COUNT(wrapped))
{
    struct text entry = TEXT_ON_STACK(64);
    text_format(&entry, "CUHEADROOM_RESERVE=%s", wrapped[_i]);
    PARSE(entry.data);
    ck_assert_int_eq(complaints, 0);
    ck_assert_uint_eq(parsed.reserve.value, 2 * GiB);
}

TEST(a_quote_that_is_part_of_a_name_is_kept)
{
    PARSE("CUHEADROOM_JOB=the students'");
    ck_assert_str_eq(parsed.job, "the students'");
}

TEST(an_empty_value_is_unset)
{
    PARSE("CUHEADROOM_RESERVE=", "CUHEADROOM_LOG=\"\"\r", "CUHEADROOM_STATE= ", "CUHEADROOM_X=");
    ck_assert_int_eq(complaints, 0);
    ck_assert_int_eq(parsed.reserve.kind, SIZE_UNSET);
}

TEST(zero_is_no_reserve_but_is_no_limit_either)
{
    PARSE("CUHEADROOM_RESERVE=0", "CUHEADROOM_LIMIT=0", "CUHEADROOM_ARENA=0%");
    ck_assert_uint_eq(size_resolve(parsed.reserve, GiB, 1), 0);
    ck_assert(parsed.limit.kind == SIZE_UNSET && parsed.arena.kind == SIZE_UNSET);
}

TEST(on_and_off_may_be_written_as_yaml_rewrites_them)
{
    PARSE("CUHEADROOM_POOL=False", "CUHEADROOM_DISABLE=true");
    ck_assert(parsed.pool == POOL_OFF && parsed.disable && !complaints);
    PARSE("CUHEADROOM_POOL=1", "CUHEADROOM_DISABLE=no");
    ck_assert(parsed.pool == POOL_ON && !parsed.disable && !complaints);
}

TEST(the_first_of_two_entries_counts_as_for_getenv)
{
    PARSE("CUHEADROOM_LEND=never", "CUHEADROOM_LEND=always");
    ck_assert_int_eq(parsed.lend, LEND_NEVER);
}

TEST(a_tilde_that_no_shell_expanded_is_the_home_directory)
{
    PARSE("HOME=/home/a", "CUHEADROOM_REPORT=~/r.json", "CUHEADROOM_STATE=~/s",
          "CUHEADROOM_JOB=~/");
    ck_assert_str_eq(parsed.report, "/home/a/r.json");
    ck_assert_str_eq(parsed.state, "/home/a/s");
    ck_assert_str_eq(parsed.job, "~/");
}

static const char *const mistakes[][2] = {
    {"CUHEADROOM_RESERVE=lots", "CUHEADROOM_RESERVE=lots is not valid: it is not a size. Use a "
                                "size such as 512M, 2G or 10%, or 0 for none."},
    {"CUHEADROOM_RESERVE=51%", "above half"},
    {"CUHEADROOM_LIMIT=1", "ambiguous"},
    {"CUHEADROOM_LIMIT=8G  # of 24", "a comment"},
    {"CUHEADROOM_TOTAL=true", "Use auto, fit or real."},
    {"CUHEADROOM_DISABLE=2", "Use 0 or 1."},
    {"CUHEADROOM_STATE=state", "relative"},
    {"CUHEADROOM_LOG=\x1b[2J%n\xff", "CUHEADROOM_LOG=\\x1b[2J%n\\xff is"},
    {"CUHEADROOM_RESREVE=1G", "CUHEADROOM_RESREVE is not a setting. Did you mean "
                              "CUHEADROOM_RESERVE?"},
    {"CUHEADROOM_RESERVE_MB=512", "mean CUHEADROOM_RESERVE?"},
    {"CUHEADROOM_RESERVE =1G", "mean CUHEADROOM_RESERVE?"},
    {"CUHEADROOM_LOG_LEVEL=info", "mean CUHEADROOM_LOG?"},
    {"CUHEADROOM_MEMORY_LIMIT=1G", "mean CUHEADROOM_LIMIT?"},
    {"CUHEADROOM_LIMT=1G", "mean CUHEADROOM_LIMIT?"},
    {"CUHEADROOM_JBO=a", "mean CUHEADROOM_JOB?"},
    {"CUHEADROOM_DISABLED=1", "mean CUHEADROOM_DISABLE?"},
    {"cuheadroom_pool=off", "mean CUHEADROOM_POOL?"},
    {"CUHEADROOM_COLOUR=red", "`cuheadroom config` lists them"},
    {"CUHEADROOM_=1", "`cuheadroom config` lists them"},
};

TEST_LOOP(a_mistake_gets_one_complaint_and_changes_nothing, COUNT(mistakes))
{
    PARSE((char *)mistakes[_i][0], "CUHEADROOM_LEND=never");
    assert_one_complaint(mistakes[_i][1]);
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        struct text value = TEXT_ON_STACK(64);
        settings_add_value(&value, &parsed, id);
        const char *unset = settings_table[id].fallback ? "" : settings_default(id);
        ck_assert_str_eq(value.data, id == SETTING_LEND ? "never" : unset);
    }
}

static const struct {
    char *entry;
    uint64_t limit;
    int complaints;
} beside_a_schedulers[] = {
    {"CUHEADROOM_LIMIT=1,5G", 4 * GiB, 1}, {"CUHEADROOM_LIMIT=1", 4 * GiB, 1},
    {"CUHEADROOM_LIMIT=", 4 * GiB, 0},     {"CUHEADROOM_LIMIT=''\r", 4 * GiB, 0},
    {"CUHEADROOM_LIMIT=8G", 8 * GiB, 0},   {"CUHEADROOM_LIMIT=0", 0, 0},
    {"CUHEADROOM_ARENA=1,5G", 0, 1},       {"CUHEADROOM_LIMIT=default", 4 * GiB, 0},
};

TEST_LOOP(only_a_valid_limit_or_none_replaces_the_schedulers, COUNT(beside_a_schedulers))
{
    PARSE(beside_a_schedulers[_i].entry, "_CUHEADROOM_LIMIT=25.00%");
    ck_assert_uint_eq(size_resolve(parsed.limit, 16 * GiB, 0), beside_a_schedulers[_i].limit);
    ck_assert_int_eq(complaints, beside_a_schedulers[_i].complaints);
}

TEST(half_the_card_is_the_largest_reserve)
{
    PARSE("CUHEADROOM_RESERVE=0.5");
    ck_assert_uint_eq(size_resolve(parsed.reserve, 2 * GiB, 0), GiB);
}

TEST_LOOP(a_name_or_path_is_kept_whole_or_refused, 2)
{
    const char *variable = _i ? "CUHEADROOM_REPORT" : "CUHEADROOM_JOB";
    const char *field = _i ? parsed.report : parsed.job;
    int longest = (_i ? SETTINGS_PATH_MAX : SETTINGS_JOB_MAX) - 1;
    struct text entry = TEXT_ON_STACK(2 * SETTINGS_PATH_MAX);
    text_format(&entry, "%s=%0*d", variable, longest, 0);
    PARSE(entry.data);
    ck_assert_int_eq(strlen(field), longest);

    text_add(&entry, "0");
    PARSE(entry.data);
    assert_one_complaint("0... is not valid: it is too long. Use a");
    ck_assert_str_eq(field, "");
}
