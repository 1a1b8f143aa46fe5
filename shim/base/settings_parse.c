/* From an environment to a struct settings, with a message for each mistake. */
#include "shim/base/settings_table.h"
#include "shim/base/spelling.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

enum {
    QUOTED_MAX = 80,   /* bytes of a bad name or value that a message repeats */
    MESSAGE_MAX = 768, /* room for those, escaped, and the advice */
};

/* Part of a string. */
struct span {
    const char *start;
    size_t length;
};

struct parser {
    struct settings *settings;
    char *const *environment;
    const struct settings_listener *listener;
};

/* Removes `before` and `after` from the two ends, if both are there. */
static bool peel(struct span *span, const char *before, const char *after)
{
    size_t head = strlen(before);
    size_t tail = strlen(after);
    if (span->length < head + tail || memcmp(span->start, before, head) != 0 ||
        memcmp(span->start + span->length - tail, after, tail) != 0)
        return false;
    span->start += head;
    span->length -= head + tail;
    return true;
}

/* Env files keep their quotes and Windows line ends; a value pasted from a document brings curly
 * quotes, no-break spaces or a byte order mark. */
static struct span trim(struct span span)
{
    static const char blanks[][4] = {" ", "\t", "\r", "\n", "\u00A0", "\u200B", "\uFEFF"};
    static const char quotes[][2][4] = {
        {"\"", "\""}, {"'", "'"}, {"\u201C", "\u201D"}, {"\u2018", "\u2019"}};
    size_t before;
    do {
        before = span.length;
        for (size_t i = 0; i < COUNT(blanks); i++) {
            peel(&span, blanks[i], "");
            peel(&span, "", blanks[i]);
        }
        for (size_t i = 0; i < COUNT(quotes); i++)
            peel(&span, quotes[i][0], quotes[i][1]);
    } while (span.length != before);
    return span;
}

/* The value of the variable `prefix` + `name`. As for getenv(), the first entry counts, and the
 * value starts at NULL if there is none. */
static struct span look_up(const struct parser *parser, const char *prefix, const char *name)
{
    for (char *const *entry = parser->environment; *entry; entry++) {
        if (**entry != *prefix)
            continue;
        struct span rest = {*entry, strlen(*entry)};
        if (peel(&rest, prefix, "") && peel(&rest, name, "") && peel(&rest, "=", ""))
            return rest;
    }
    return (struct span){NULL, 0};
}

static void add_quoted(struct text *message, struct span span)
{
    struct text shown = TEXT_ON_STACK(QUOTED_MAX);
    text_add_bytes(&shown, span.start, span.length);
    text_add_printable(message, shown.data);
    text_add(message, shown.truncated ? "..." : "");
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
    struct span home = look_up(parser, "HOME", "");
    if (home.length && peel(&path, "~/", "")) {
        text_add_bytes(text, home.start, home.length);
        text_add(text, "/");
    }
    text_add_bytes(text, path.start, path.length);
}

/* Stores the value and returns NULL, or returns what is wrong with it. */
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
        problem = duration_parse(means_the_same(buffer, "off") ? "0" : buffer, &ms);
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
    if (!problem)
        memcpy((char *)parser->settings + setting->offset, value, value_size);
    return problem;
}

/* Stores the scheduler's limit first, so that only a valid CUHEADROOM_LIMIT replaces it. An empty
 * one is usually a mistyped shell variable, while removing the variable is done on purpose. */
static void read_scheduler_limit(const struct parser *parser)
{
    const struct setting *setting = &settings_table[SETTING_LIMIT];
    struct span given = trim(look_up(parser, "_" SETTINGS_PREFIX, setting->name));
    if (given.length && look_up(parser, SETTINGS_PREFIX, setting->name).start)
        parse_value(parser, setting, given);
}

static void read_setting(const struct parser *parser, enum setting_id id)
{
    const struct setting *setting = &settings_table[id];
    struct span typed = trim(look_up(parser, SETTINGS_PREFIX, setting->name));
    const char *problem = typed.length ? parse_value(parser, setting, typed) : NULL;
    if (typed.length && !problem)
        parser->settings->given |= 1U << id;
    if (!problem || !parser->listener)
        return;

    struct text message = TEXT_ON_STACK(MESSAGE_MAX);
    text_format(&message, SETTINGS_PREFIX "%s=", setting->name);
    add_quoted(&message, typed);
    text_format(&message, " is not valid: %s. Use ", problem);
    settings_add_values(&message, id);
    text_add(&message, ".");
    parser->listener->complain(parser->listener->context, id, message.data);
}

static bool is_setting(struct span name)
{
    if (!peel(&name, SETTINGS_PREFIX, ""))
        return false;
    for (size_t id = 0; id < SETTING_COUNT; id++) {
        struct span rest = name;
        if (peel(&rest, settings_table[id].name, "") && rest.length == 0)
            return true;
    }
    return false;
}

/* In any case of letters, since cuheadroom_reserve is surely meant for us. */
static bool has_our_prefix(const char *entry)
{
    const char *prefix = SETTINGS_PREFIX;
    while (*prefix && text_lower(*entry) == text_lower(*prefix)) {
        entry++;
        prefix++;
    }
    return !*prefix;
}

static void check_name(const struct parser *parser, const char *entry)
{
    if (!has_our_prefix(entry))
        return;
    struct span name = {entry, strcspn(entry, "=")};
    const char *value = entry + name.length + (entry[name.length] == '=');
    if (is_setting(name) || trim((struct span){value, strlen(value)}).length == 0)
        return;

    struct text suffix = TEXT_ON_STACK(QUOTED_MAX);
    text_add_bytes(&suffix, entry + strlen(SETTINGS_PREFIX), name.length - strlen(SETTINGS_PREFIX));
    const char *names[SETTING_COUNT];
    for (size_t id = 0; id < SETTING_COUNT; id++)
        names[id] = settings_table[id].name;
    const char *meant = spelling_suggest(suffix.data, names, SETTING_COUNT);

    struct text message = TEXT_ON_STACK(MESSAGE_MAX);
    add_quoted(&message, name);
    text_add(&message, " is not a setting. ");
    if (meant)
        text_format(&message, "Did you mean " SETTINGS_PREFIX "%s?", meant);
    else
        text_add(&message, "`cuheadroom config` lists them.");
    parser->listener->complain(parser->listener->context, SETTING_COUNT, message.data);
}

void settings_parse(struct settings *settings, char *const *environment,
                    const struct settings_listener *listener)
{
    *settings = (struct settings){0};
    if (!environment) /* after clearenv() */
        return;
    const struct parser parser = {settings, environment, listener};
    read_scheduler_limit(&parser);
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        read_setting(&parser, id);
    for (char *const *entry = environment; listener && *entry; entry++)
        check_name(&parser, *entry);
}
