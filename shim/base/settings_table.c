#include "shim/base/settings_table.h"

#include "shim/base/config.h"

_Static_assert(sizeof(enum log_level) == sizeof(int), "choices are stored as int");

static const char *check_reserve(void *value)
{
    const struct size *size = value;
    bool above_half = size->kind == SIZE_SHARE && size->value > SIZE_WHOLE / 2;
    return above_half ? "the reserve cannot be above half the card" : NULL;
}

static const char *zero_is_unset(void *value)
{
    struct size *size = value;
    if (size->value == 0)
        size->kind = SIZE_UNSET;
    return NULL;
}

/* Processes that start in different directories would otherwise share nothing, silently. */
static const char *check_absolute(void *value)
{
    return *(const char *)value == '/' ? NULL : "it is a relative path";
}

#define FIELD(type_, field)                                                   \
    .type = SETTING_TYPE_##type_, .offset = offsetof(struct settings, field), \
    .size = sizeof((struct settings *)0)->field

const struct setting settings_table[SETTING_COUNT] = {
    [SETTING_RESERVE] =
        {
            .name = "RESERVE",
            FIELD(SIZE, reserve),
            .per_card = true,
            .check = check_reserve,
            .values = "a size such as 512M, 2G or 10%, or 0 for none",
            .fallback = "an eighth of the card, within 256 MiB to 1 GiB",
            .help = "Memory kept from the job on each card, for library handles and kernels. "
                    "At most half the card.",
        },
    [SETTING_TOTAL] =
        {
            .name = "TOTAL",
            FIELD(CHOICE, total),
            .per_card = true,
            .choices = {{"auto", TOTAL_AUTO}, {"fit", TOTAL_FIT}, {"real", TOTAL_REAL}},
            .help =
                "The total that the job is shown. auto subtracts the reserve and up to 1 GiB of "
                "what was in use at the start; fit subtracts the reserve and all that was in use; "
                "real subtracts nothing.",
        },
    [SETTING_LEND] =
        {
            .name = "LEND",
            FIELD(CHOICE, lend),
            .per_card = true,
            .choices = {{"auto", LEND_AUTO},
                        {"all", LEND_ALL},
                        {"retry", LEND_RETRY},
                        {"never", LEND_NEVER},
                        {"always", LEND_ALWAYS}},
            .help = "When the job may use the reserve. retry lends up to three quarters when it "
                    "asks again for a size that was just refused; always lends that at the first "
                    "asking; all refuses nothing that the card has. auto is all for PyTorch once "
                    "it has a handle, unless RESERVE or TOTAL is set, and otherwise retry.",
        },
    [SETTING_RECLAIM] =
        {
            .name = "RECLAIM",
            FIELD(CHOICE, reclaim),
            .per_card = true,
            .choices = {{"on", RECLAIM_ON}, {"off", RECLAIM_OFF}},
            .help = "Whether PyTorch and CuPy are asked to empty their caches when another call "
                    "lacks memory. With off, the reserve is kept from PyTorch as from any job.",
        },
    [SETTING_POOL] =
        {
            .name = "POOL",
            FIELD(CHOICE, pool),
            .per_card = true,
            .choices = {{"auto", POOL_AUTO}, {"on", POOL_ON}, {"off", POOL_OFF}},
            .help =
                "Whether freed blocks are kept briefly for reuse. auto keeps them unless the job "
                "has a cache of its own, as PyTorch and CuPy do.",
        },
    [SETTING_ARENA] =
        {
            .name = "ARENA",
            FIELD(SIZE, arena),
            .per_card = true,
            .check = zero_is_unset,
            .values = "a size such as 4G or 80%",
            .fallback = "none",
            .help = "Memory to take at the start and sub-allocate. Its blocks cannot be exported "
                    "for CUDA IPC.",
        },
    [SETTING_LIMIT] =
        {
            .name = "LIMIT",
            FIELD(SIZE, limit),
            .per_card = true,
            .check = zero_is_unset,
            .values = "a size such as 8G or 25%",
            .fallback = "none",
            .help = "The most that all the job's processes together may use on each card. "
                    "The card looks this size to them.",
        },
    [SETTING_WAIT] =
        {
            .name = "WAIT",
            FIELD(DURATION, wait_ms),
            .values = "a duration such as 30s, 10m or 1h30m",
            .fallback = "off",
            .help = "How long a call waits for other processes to free memory, instead of failing.",
        },
    [SETTING_NEED] =
        {
            .name = "NEED",
            FIELD(SIZE, need),
            .check = zero_is_unset,
            .values = "a size such as 5G or 25%",
            .fallback = "none",
            .help = "All that the job will take from a card, its context and reserve included. "
                    "It starts only where that much is free and unclaimed, and claims it.",
        },
    [SETTING_IDLE] =
        {
            .name = "IDLE",
            FIELD(DURATION, idle_ms),
            .values = "a duration such as 30s, 10m or 1h30m",
            .fallback = "off",
            .help = "A process that has launched nothing for this long empties its framework's "
                    "cache and lets go of its reserve, until it resumes.",
        },
    [SETTING_JOB] =
        {
            .name = "JOB",
            FIELD(NAME, job),
            .values = "a name of up to 255 bytes",
            .fallback = "the scheduler's job id, else one name for a process and its descendants",
            .help = "Processes of one user with the same name share one limit.",
        },
    [SETTING_STATE] =
        {
            .name = "STATE",
            FIELD(PATH, state),
            .check = check_absolute,
            .values = "a directory's absolute path",
            .fallback = "/dev/shm",
            .help = "An existing directory on a local file system, under which each user's "
                    "processes keep the state that they share.",
        },
    [SETTING_REPORT] =
        {
            .name = "REPORT",
            FIELD(PATH, report),
            .values = "a file's path",
            .fallback = "none",
            .help = "Where to write a JSON report of where the memory went. "
                    "%p stands for the process, %h for the host and %j for the job.",
        },
    [SETTING_STACKS] =
        {
            .name = "STACKS",
            FIELD(SWITCH, stacks),
            .choices = {{"0", 0}, {"1", 1}},
            .help = "Adds to the report which code asked for each block. Every request then goes "
                    "to the driver, so POOL and ARENA have no effect. It needs REPORT.",
        },
    [SETTING_HISTORY] =
        {
            .name = "HISTORY",
            FIELD(PATH, history),
            .check = check_absolute,
            .values = "a directory's absolute path",
            .fallback = "none",
            .help = "An existing directory, in which each process that uses a card leaves a small "
                    "record for `cuheadroom history`. Users and nodes can share it.",
        },
    [SETTING_LOG] =
        {
            .name = "LOG",
            FIELD(CHOICE, log),
            .choices = {{"quiet", LOG_LEVEL_QUIET},
                        {"warn", LOG_LEVEL_WARN},
                        {"info", LOG_LEVEL_INFO},
                        {"trace", LOG_LEVEL_TRACE}},
            .help =
                "What goes to stderr. warn explains failures and bad settings; info adds each "
                "card's reserve and shown total, and each rescue; trace adds detail for debugging.",
        },
    [SETTING_OBSERVE] =
        {
            .name = "OBSERVE",
            FIELD(SWITCH, observe),
            .choices = {{"0", 0}, {"1", 1}},
            .help = "A trial: the job gets what it would without the library, and no limit holds. "
                    "Failures are still explained, with whether they would have been cured.",
        },
    [SETTING_DISABLE] =
        {
            .name = "DISABLE",
            FIELD(SWITCH, disable),
            .choices = {{"0", 0}, {"1", 1}},
            .help = "Turns the library off: it stays loaded, but every hook only forwards.",
        },
    [SETTING_CONFIG] =
        {
            .name = "CONFIG",
            FIELD(PATH, config),
            .values = "a file's path, or " CONFIG_NONE " for none",
            .fallback = CONFIG_DEFAULT,
            .help = "The settings file, which gives the defaults for all the others.",
        },
};

static const char *word_for(const struct setting *setting, int value)
{
    const struct setting_choice *choice = setting->choices;
    while (choice[1].word && choice->value != value)
        choice++;
    return choice->word;
}

void settings_add_values(struct text *text, enum setting_id id)
{
    const struct setting *setting = &settings_table[id];
    if (setting->values)
        text_add(text, setting->values);
    for (const struct setting_choice *choice = setting->choices; choice->word; choice++) {
        text_add(text, choice == setting->choices ? "" : choice[1].word ? ", " : " or ");
        text_add(text, choice->word);
    }
}

void settings_add_value(struct text *text, const struct settings *settings, enum setting_id id)
{
    const struct setting *setting = &settings_table[id];
    const void *value = (const char *)settings + setting->offset;
    if (setting->type == SETTING_TYPE_SIZE)
        text_add(text, size_spell(*(const struct size *)value).text);
    else if (setting->type == SETTING_TYPE_DURATION)
        text_add(text,
                 *(const uint64_t *)value ? duration_spell(*(const uint64_t *)value).text : "");
    else if (setting->choices[0].word)
        text_add(text, word_for(setting, *(const int *)value));
    else
        text_add(text, value);
}

const char *settings_default(enum setting_id id)
{
    const struct setting *setting = &settings_table[id];
    return setting->fallback ? setting->fallback : word_for(setting, 0);
}
