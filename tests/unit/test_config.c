/* The settings file's syntax and sections. tests/e2e/test_settings_file.py has it in jobs. */
#include "shim/base/config.h"
#include "tests/unit/unit.h"

#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define READ_WITH(text, ...) read_with(text, (char *[]){__VA_ARGS__, NULL})

static const struct card_identity a100 = {"NVIDIA A100-SXM4-80GB", 79 * GiB + 150 * MiB};

static struct settings process, card;
static int complaints;
static char complaint[2048];

static void remember(void *context, const struct settings_mistake *mistake)
{
    (void)context;
    struct text text = text_over(complaint, sizeof complaint);
    text_add(&text, mistake->message);
    complaints++;
}

static void read_with(const char *text, char *const *environment)
{
    const struct config config = {"/etc/x.conf", span_of(text), NULL};
    complaints = 0;
    settings_parse(&process, environment, NULL);
    config_apply(&config, &process, environment, &(struct settings_listener){remember, NULL});
    card = process;
    config_apply_to_card(&config, &card, &a100);
}

static void read_file(const char *text)
{
    READ_WITH(text, "HOME=/home/a");
}

static const char *const spellings[] = {
    "RESERVE = 2G\n",
    "reserve=2g",
    "\tCuheadroom_Reserve\t=\t2 GiB\t\n",
    "export CUHEADROOM_RESERVE=\"2G\"\n",
    "EXPORT  reserve='2G' # it's \"large\"\n",
    "\"RESERVE\" = \u201C2G\u201D",
    "\uFEFFRESERVE = 2G\r\n",
    "# old\rRESERVE = 2G\r",
    "[all] ; cards\nRESERVE = 2G ; large # very",
    "RESERVE = '2G'\t; large",
    "\n\n  # RESERVE = 1G\n; RESERVE = 1G\n\nRESERVE\u00A0= 2G# large, caf\xE9\n \n",
    "RESERVE = 1G\nRESERVE = 2G\nRESERVE =\nRESERVE = \"\" # later",
    "[name H100]\nRESERVE = 1G\n[ ALL ] # again\nRESERVE = 2G",
};

TEST_LOOP(a_file_is_read_as_people_save_it, COUNT(spellings))
{
    read_file(spellings[_i]);
    ck_assert_msg(!complaints, "%s", complaint);
    ck_assert_uint_eq(process.reserve.value, 2 * GiB);
}

static const char *const paths[][2] = {
    {"REPORT = /runs/#1/a=b.json", "/runs/#1/a=b.json"},
    {"REPORT = /my runs/r.json\t# here", "/my runs/r.json"},
    {"REPORT = \"/runs #1/r.json\"# here", "/runs #1/r.json"},
    {"REPORT = '/c$/r.json'", "/c$/r.json"},
    {"REPORT = ~/%j.json", "/home/a/%j.json"},
    {"REPORT = # none yet", ""},
    {"REPORT = ; none yet", ""},
    {"REPORT = /runs/a;b.json ; shared # by all", "/runs/a;b.json"},
    {"REPORT = \"/runs ;1/r.json\" ; here", "/runs ;1/r.json"},
};

TEST_LOOP(a_path_keeps_what_is_part_of_it, COUNT(paths))
{
    read_file(paths[_i][0]);
    ck_assert_msg(!complaints, "%s", complaint);
    ck_assert_str_eq(process.report, paths[_i][1]);
}

static const char *const mistakes[][2] = {
    {"limit = lots", "LIMIT = lots is not valid: it is not a size. Use a size such as 8G or 25%. "
                     "The line is ignored."},
    {"LIMIT = \"8G", "its quote is not closed"},
    {"LIMIT = \"8\" G", "more after its closing quote"},
    {"REPORT = $HOME/r.json", "$ is not expanded"},
    {"cuheadroom_limt = 8G", "limt is not a setting. Did you mean LIMIT?"},
    {"exportLIMIT = 8G", "Did you mean LIMIT?"},
    {"LIMIT: 8G", "\"LIMIT: 8G\" is not of the form NAME = value"},
    {"LIMIT # = 8G", "\"LIMIT\" is not of the form"},
    {"= 8G", "is not of the form"},
    {"CONFIG = /etc/other.conf", "one file cannot name another"},
    {"LOG = \x1b[2J%n\xff", "LOG = \\x1b[2J%n\\xff is"},
    {"[A100]\nLIMIT = 8G", "[A100] is not valid: there is no such kind of section. Use a heading"},
    {"[name A100\nLIMIT = 8G", "does not end with ]"},
    {"[name]\nLIMIT = 8G", "a name is missing"},
    {"[name A100,]\nLIMIT = 8G", "a name is missing"},
    {"[name A1*]\nLIMIT = 8G", "no wildcard"},
    {"[name != T4]\nLIMIT = 8G", "no wildcard"},
    {"[partition]\nLIMIT = 8G", "a name is missing"},
    {"[partition gpu*]\nLIMIT = 8G", "no wildcard"},
    {"[partition debug short]\nLIMIT = 8G", "with commas between them"},
    {"[partition = debug]\nLIMIT = 8G", "whole names"},
    {"[partitions]\nLIMIT = 8G", "no such kind of section"},
    {"[size >= 40]\nLIMIT = 8G", "with its unit"},
    {"[size > 50%]\nLIMIT = 8G", "with its unit"},
    {"[size => 40G]\nLIMIT = 8G", "not a size"},
};

TEST_LOOP(a_mistake_gets_one_message_with_its_place_and_other_lines_apply, COUNT(mistakes))
{
    struct text text = TEXT_ON_STACK(256);
    text_format(&text, "POOL = off\r\n\r\n%s\n[all]\nLEND = never", mistakes[_i][0]);
    read_file(text.data);
    ck_assert_int_eq(complaints, 1);
    ck_assert_ptr_eq(strstr(complaint, "/etc/x.conf:3: "), complaint);
    ck_assert_msg(strstr(complaint, mistakes[_i][1]), "%s", complaint);
    ck_assert_uint_eq(card.given, 1U << SETTING_POOL | 1U << SETTING_LEND);
}

TEST(a_section_cannot_give_what_is_the_whole_processs)
{
    read_file("[name A100]\nLOG = info");
    ck_assert_ptr_nonnull(strstr(complaint, ":2: LOG is the same for all of a process's cards"));
    ck_assert_int_eq(card.log, LOG_LEVEL_WARN);
}

TEST(a_mistake_is_told_even_where_its_line_does_not_apply)
{
    READ_WITH("POOL = often\n[name T4]\nRESERVE = 60%", "CUHEADROOM_POOL=on");
    ck_assert_int_eq(complaints, 2);
}

static const struct {
    const char *heading;
    bool selects;
} headings[] = {
    {"name A100", true},      {"NAME = \"nvidia a100-sxm4-80gb\"", true},
    {"name 80GB A100", true}, {"name H100, A100", true},
    {"name A10", false},      {"name A100 40GB", false},
    {"size 80G", true},       {"size = 80 GB", true},
    {"size>=80G", true},      {"size > 80G", false},
    {"size <= 80G", true},    {"size < 80G", false},
    {"size > 40G", true},     {"size < 96G", true},
    {"size = 40G", false},    {"size >= 81G", false},
};

TEST_LOOP(a_section_selects_cards_by_whole_words_or_by_size, COUNT(headings))
{
    struct text text = TEXT_ON_STACK(256);
    text_format(&text, "[%s]\nRESERVE = 2G", headings[_i].heading);
    read_file(text.data);
    ck_assert_msg(!complaints, "%s", complaint);
    ck_assert_int_eq(process.reserve.kind, SIZE_UNSET);
    ck_assert_uint_eq(card.reserve.value, headings[_i].selects ? 2 * GiB : 0);
}

TEST(a_variable_outranks_the_last_section_which_outranks_the_rest)
{
    READ_WITH("[size > 1G]\nRESERVE = 1G\nPOOL = off\n[name A100]\nRESERVE = 2G\nRESERVE = lots\n"
              "[all]\nRESERVE = 3G\nLEND = never",
              "CUHEADROOM_POOL=on", "CUHEADROOM_LEND=often", "CUHEADROOM_RESERVE=");
    ck_assert(process.reserve.value == 3 * GiB && card.reserve.value == 2 * GiB);
    ck_assert(card.pool == POOL_ON && card.lend == LEND_NEVER);
    ck_assert_uint_eq(card.origins[SETTING_RESERVE].line, 5);
    ck_assert_int_eq(card.origins[SETTING_POOL].source, FROM_VARIABLE);
}

static const struct {
    char *variable;
    bool selects;
} partitions[] = {
    {"SLURM_JOB_PARTITION=debug", true}, {"SLURM_JOB_PARTITION=gpu-a100", true},
    {"SLURM_JOB_PARTITION=gpu", false},  {"SLURM_JOB_PARTITION=debug2", false},
    {"SLURM_JOB_PARTITION=", false},     {"SLURM_JOB_PARTITIONS=debug", false},
};

TEST_LOOP(a_section_selects_partitions_by_their_whole_names, COUNT(partitions))
{
    READ_WITH("[Partition \"debug\", gpu-a100 ]\nOBSERVE = 0\n[all]\nOBSERVE = 1",
              partitions[_i].variable);
    ck_assert_int_eq(complaints, 0);
    ck_assert(process.observe != partitions[_i].selects && card.observe == process.observe);
}

TEST(a_partitions_section_yields_to_a_cards_and_to_a_variable)
{
    READ_WITH(
        "[name A100]\nRESERVE = 2G\n[partition debug]\nRESERVE = 1G\nPOOL = off\nLEND = often",
        "SLURM_JOB_PARTITION=debug", "CUHEADROOM_POOL=on");
    ck_assert(process.reserve.value == GiB && card.reserve.value == 2 * GiB);
    ck_assert(card.pool == POOL_ON);
    ck_assert_int_eq(complaints, 1);
}

TEST(the_word_default_undoes_a_value_of_the_file_but_is_a_name_like_any_other)
{
    READ_WITH("RESERVE = 1G\nTOTAL = fit\nREPORT = /r\nJOB = default\n[name A100]\nTOTAL = Default",
              "CUHEADROOM_RESERVE=default", "CUHEADROOM_REPORT=default");
    ck_assert(settings_fix_reserve(&process) && !settings_fix_reserve(&card));
    ck_assert(card.reserve.kind == SIZE_UNSET && card.total == TOTAL_AUTO && !*card.report);
    ck_assert_str_eq(card.job, "default");
}

static const struct {
    char *variable, *copy;
    uint64_t limit;
} limits[] = {
    {"CUHEADROOM_LIMIT=lots", "_CUHEADROOM_LIMIT=4G", 4 * GiB},
    {"CUHEADROOM_LIMIT=", "_CUHEADROOM_LIMIT=4G", 4 * GiB},
    {"CUHEADROOM_LIMIT=lots", "OTHER=", 16 * GiB},
    {"CUHEADROOM_LIMIT=", "OTHER=", 16 * GiB},
    {"CUHEADROOM_LIMIT=0", "OTHER=", 0},
    {"OTHER=", "_CUHEADROOM_LIMIT=4G", 16 * GiB},
};

TEST_LOOP(a_mistyped_limit_leaves_the_schedulers_or_else_the_files, COUNT(limits))
{
    READ_WITH("LIMIT = 8G\n[name A100]\nLIMIT = 16G", limits[_i].variable, limits[_i].copy);
    ck_assert_uint_eq(size_resolve(card.limit, a100.total, 0), limits[_i].limit);
}
