/* From an environment to a struct settings, with a message for each mistake. */
#include "shim/base/settings_parse.h"

#include "shim/base/spelling.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct parser {
    struct settings *settings;
    char *const *environment;
    const struct settings_listener *listener;
};

struct span settings_look_up(char *const *environment, const char *prefix, const char *name)
{
    for (char *const *entry = environment; entry && *entry; entry++) {
        if (**entry != *prefix)
            continue;
        struct span rest = {*entry, strlen(*entry)};
        if (span_peel(&rest, prefix, "") && span_peel(&rest, name, "") && span_peel(&rest, "=", ""))
            return rest;
    }
    return (struct span){NULL, 0};
}

/* YAML turns `on` into `true` or `True`, so all the words for yes are one, and all those for no. */
static bool means_the_same(const char *typed, const char *word)
{
    static const char synonyms[][4][6] = {{"1", "on", "true", "yes"}, {"0", "off", "false", "no"}};
    for (size_t group = 0; group < COUNT(synonyms); group++) {
        bool has_typed = false;
        bool has_word = false;
        for (size_t i = 0; i < COUNT(synonyms[group]); i++) {
            has_typed |= text_is_word(typed, synonyms[group][i]);
            has_word |= text_is_word(word, synonyms[group][i]);
        }
        if (has_typed && has_word)
            return true;
    }
    return text_is_word(typed, word);
}

static const char *parse_choice(const struct setting *setting, const char *typed, int *value)
{
    for (const struct setting_choice *choice = setting->choices; choice->word; choice++) {
        if (means_the_same(typed, choice->word)) {
            *value = choice->value;
            return NULL;
        }
    }
    return "there is no such choice";
}

/* Only a shell expands ~, and not inside quotes or after `--report=`. */
static void add_path(const struct parser *parser, struct text *text, struct span path)
{
    struct span home = settings_look_up(parser->environment, "HOME", "");
    if (home.length && span_peel(&path, "~/", "")) {
        text_add_bytes(text, home.start, home.length);
        text_add(text, "/");
    }
    text_add_bytes(text, path.start, path.length);
}

/* Stores the value if there is a place for it and returns NULL, or returns what is wrong with it.
 */
static const char *parse_value(const struct parser *parser, const struct setting *setting,
                               struct span typed)
{
    char buffer[SETTINGS_PATH_MAX];
    bool is_path = setting->type == SETTING_TYPE_PATH;
    struct text text = text_over(buffer, is_path ? SETTINGS_PATH_MAX : SETTINGS_JOB_MAX);
    if (is_path)
        add_path(parser, &text, typed);
    else
        text_add_bytes(&text, typed.start, typed.length);
    if (text.truncated)
        return "it is too long";

    struct size size;
    uint64_t ms;
    int choice;
    void *value = buffer;
    size_t value_size = text.length + 1;
    const char *problem = NULL;
    if (setting->type == SETTING_TYPE_SIZE) {
        problem = size_parse(buffer, &size);
        value = &size;
        value_size = sizeof size;
    } else if (setting->type == SETTING_TYPE_DURATION) {
        problem = duration_parse(buffer, &ms);
        value = &ms;
        value_size = sizeof ms;
    } else if (setting->choices[0].word) {
        problem = parse_choice(setting, buffer, &choice);
        value = &choice;
        value_size = sizeof choice;
    }
    if (problem && strchr(buffer, '#')) /* Docker's and systemd's env files keep it */
        return "a comment cannot share its line";
    if (!problem && setting->check)
        problem = setting->check(value);
    if (!problem && parser->settings)
        memcpy((char *)parser->settings + setting->offset, value, value_size);
    return problem;
}

/* YAML turns `off` into `false`. */
static bool says_none(struct span typed)
{
    static const char words[][6] = {"none", "off", "false", "no"};
    for (size_t i = 0; i < COUNT(words); i++)
        if (span_same_word(typed, span_of(words[i])))
            return true;
    return false;
}

/* The way back from a value in the file, for a setting whose default has no spelling. */
static bool asks_for_default(const struct setting *setting, struct span typed)
{
    /* To REPORT, which may be a relative path, `none` is a file's name. */
    bool may_be_none = setting->fallback && says_none(span_of(setting->fallback)) &&
                       setting != &settings_table[SETTING_REPORT];
    if (may_be_none && says_none(typed))
        return true;
    return setting->type != SETTING_TYPE_NAME && span_same_word(typed, span_of("default"));
}

const char *settings_take(struct settings *settings, enum setting_id id, struct span typed,
                          struct setting_origin origin, char *const *environment)
{
    const struct setting *setting = &settings_table[id];
    bool resets = asks_for_default(setting, typed);
    const struct parser parser = {settings, environment, NULL};
    const char *problem = resets ? NULL : parse_value(&parser, setting, typed);
    if (problem || !settings)
        return problem;
    if (resets)
        memset((char *)settings + setting->offset, 0, setting->size);
    settings->given = resets ? settings->given & ~(1U << id) : settings->given | 1U << id;
    settings->origins[id] = origin;
    return NULL;
}

void settings_add_invalid(struct text *message, enum setting_id id, struct span typed,
                          const char *problem)
{
    text_add_excerpt(message, typed);
    text_format(message, " is not valid: %s. Use ", problem);
    settings_add_values(message, id);
    text_add(message, ".");
}

void settings_add_unknown(struct text *message, const char *prefix, struct span name)
{
    struct text typed = TEXT_ON_STACK(EXCERPT_MAX);
    text_add_bytes(&typed, name.start, name.length);
    const char *names[SETTING_COUNT];
    for (size_t id = 0; id < SETTING_COUNT; id++)
        names[id] = settings_table[id].name;
    const char *meant = spelling_suggest(typed.data, names, SETTING_COUNT);

    text_add(message, " is not a setting. ");
    if (meant)
        text_format(message, "Did you mean %s%s?", prefix, meant);
    else
        text_add(message, "`cuheadroom config` lists them.");
}

static void read_setting(const struct parser *parser, enum setting_id id)
{
    const char *name = settings_table[id].name;
    struct span typed = span_trim(settings_look_up(parser->environment, SETTINGS_PREFIX, name));
    if (!typed.length)
        return;
    const char *problem =
        settings_take(parser->settings, id, typed, (struct setting_origin){FROM_VARIABLE, 0},
                      parser->environment);
    if (!problem)
        return;
    struct text message = TEXT_ON_STACK(SETTINGS_MESSAGE_MAX);
    text_format(&message, SETTINGS_PREFIX "%s=", name);
    settings_add_invalid(&message, id, typed, problem);
    settings_complain(parser->listener, (struct settings_mistake){id, 0, message.data});
}

/* Only a valid size in CUHEADROOM_LIMIT replaces the scheduler's. An empty one is usually a
 * mistyped shell variable, and `None` a script's missing value, while removing the variable is done
 * on purpose. */
static void read_scheduler_limit(const struct parser *parser)
{
    const char *name = settings_table[SETTING_LIMIT].name;
    struct span copy = span_trim(settings_look_up(parser->environment, "_" SETTINGS_PREFIX, name));
    bool is_replaced = parser->settings->given & 1U << SETTING_LIMIT;
    struct span typed = settings_look_up(parser->environment, SETTINGS_PREFIX, name);
    if (!copy.length || is_replaced || !typed.start)
        return;
    settings_take(parser->settings, SETTING_LIMIT, copy, (struct setting_origin){FROM_SCHEDULER, 0},
                  NULL);
    if (parser->settings->limit.kind == SIZE_UNSET || !says_none(span_trim(typed)))
        return;
    struct text message = TEXT_ON_STACK(SETTINGS_MESSAGE_MAX);
    text_format(&message, SETTINGS_PREFIX "%s=", name);
    text_add_excerpt(&message, span_trim(typed));
    text_add(&message, " does not lift the limit that the job was given. Use a size, or 0.");
    settings_complain(parser->listener, (struct settings_mistake){SETTING_LIMIT, 0, message.data});
}

static bool is_setting(struct span name)
{
    if (!span_peel(&name, SETTINGS_PREFIX, ""))
        return false;
    for (size_t id = 0; id < SETTING_COUNT; id++) {
        struct span rest = name;
        if (span_peel(&rest, settings_table[id].name, "") && rest.length == 0)
            return true;
    }
    return false;
}

static void check_name(const struct parser *parser, const char *entry)
{
    /* In any case of letters, since cuheadroom_reserve is surely meant for us. */
    struct span value = span_of(entry);
    if (!span_peel_word(&value, SETTINGS_PREFIX))
        return;
    struct span suffix = span_take_until(&value, "=");
    struct span name = {entry, strlen(SETTINGS_PREFIX) + suffix.length};
    span_peel(&value, "=", "");
    if (is_setting(name) || span_trim(value).length == 0)
        return;

    struct text message = TEXT_ON_STACK(SETTINGS_MESSAGE_MAX);
    text_add_excerpt(&message, name);
    settings_add_unknown(&message, SETTINGS_PREFIX, suffix);
    settings_complain(parser->listener, (struct settings_mistake){SETTING_COUNT, 0, message.data});
}

void settings_parse(struct settings *settings, char *const *environment,
                    const struct settings_listener *listener)
{
    *settings = (struct settings){0};
    if (!environment) /* after clearenv() */
        return;
    const struct parser parser = {settings, environment, listener};
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        read_setting(&parser, id);
    read_scheduler_limit(&parser);
    for (char *const *entry = environment; listener && *entry; entry++)
        check_name(&parser, *entry);
}
