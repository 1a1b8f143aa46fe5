#include "tests/unit/settings_properties.h"

#include "shim/base/config.h"
#include "shim/base/settings_table.h"

#include <stdlib.h>
#include <string.h>

enum { LINES_MAX = 8 };

struct hearing {
    int complaints[SETTING_COUNT + 1];
    unsigned last_line;
    const char *broken;
};

static void hear(void *context, const struct settings_mistake *mistake)
{
    struct hearing *hearing = context;
    const char *message = mistake->message;
    hearing->complaints[mistake->id]++;
    if (mistake->line && mistake->line <= hearing->last_line)
        hearing->broken = "a line gets one complaint at most";
    hearing->last_line = mistake->line;
    struct text escaped = TEXT_ON_STACK(4096);
    text_add_printable(&escaped, message);
    if (strcmp(escaped.data, message) != 0)
        hearing->broken = "a message is printable";
    else if (!strchr(".?", message[strlen(message) - 1]))
        hearing->broken = "a message is never cut short of its advice";
}

/* What applies after a mistake: the defaults, but for a limit that the scheduler gave. */
static void parse_defaults(struct settings *defaults, char *const *environment)
{
    static const char copy[] = "_" SETTINGS_PREFIX "LIMIT=";
    while (*environment && strncmp(*environment, copy, strlen(copy)) != 0)
        environment++;
    settings_parse(defaults, (char *[]){*environment ? *environment + 1 : NULL, NULL}, NULL);
}

static const char *check_environment(char *const *environment)
{
    struct hearing hearing = {0};
    struct settings parsed, defaults;
    parse_defaults(&defaults, environment);
    settings_parse(&parsed, environment, &(struct settings_listener){hear, &hearing});

    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        char now[SETTINGS_PATH_MAX], unset[SETTINGS_JOB_MAX];
        struct text value = text_over(now, sizeof now), fallback = text_over(unset, sizeof unset);
        settings_add_value(&value, &parsed, id);
        settings_add_value(&fallback, &defaults, id);
        if (hearing.complaints[id] > 1)
            return "a setting gets one complaint at most";
        if (hearing.complaints[id] && strcmp(now, unset) != 0)
            return "after a complaint the default applies";
    }
    if (size_resolve(parsed.reserve, 2 * SIZE_LARGEST, 0) > SIZE_LARGEST)
        return "a reserve is no more than half of any card";
    return hearing.broken;
}

static const char *check_size(const char *line)
{
    struct size size, again = {0};
    if (size_parse(line, &size))
        return NULL;
    if (size.value > (size.kind == SIZE_SHARE ? SIZE_WHOLE : SIZE_LARGEST))
        return "a size is within bounds";
    if (size_parse(size_spell(size).text, &again) || again.kind != size.kind ||
        again.value != size.value)
        return "a size is read back as it is spelt";
    return NULL;
}

/* Everything is on the heap at its exact size, so that a sanitizer sees one byte too many. */
static const char *check_escaping(const char *line)
{
    size_t length = strlen(line);
    size_t roomy = length * TEXT_JSON_GROWTH + sizeof "\"\"";
    size_t tight = length / 2 + 1;
    struct text whole = text_over(malloc(roomy), roomy), cut = text_over(malloc(tight), tight);
    text_add_json(&whole, line);
    text_add_json(&cut, line);
    bool holds = !whole.truncated && cut.truncated && cut.length == strlen(cut.data) &&
                 strncmp(whole.data, cut.data, cut.length) == 0;
    free(whole.data);
    free(cut.data);
    return holds ? NULL : "JSON fits its stated growth, and a cut text is a prefix";
}

static const char *check_as_values(const char *line)
{
    char *environment[SETTING_COUNT + 2] = {0};
    for (size_t id = 0; id <= SETTING_COUNT; id++) {
        const char *name = id < SETTING_COUNT ? settings_table[id].name : line;
        size_t size = sizeof SETTINGS_PREFIX "=" + strlen(name) + strlen(line);
        struct text entry = text_over(malloc(size), size);
        text_format(&entry, SETTINGS_PREFIX "%s=%s", name, line);
        environment[id] = entry.data;
    }
    const char *broken = check_environment(environment);
    for (size_t id = 0; id <= SETTING_COUNT; id++)
        free(environment[id]);
    return broken;
}

const char *settings_broken_property(const char *bytes, size_t count)
{
    char *lines[LINES_MAX + 1] = {0};
    const char *end = bytes + count;
    for (size_t i = 0; i < LINES_MAX && bytes < end; i++) {
        const char *newline = memchr(bytes, '\n', (size_t)(end - bytes));
        lines[i] = strndup(bytes, (size_t)((newline ? newline : end) - bytes));
        bytes = newline ? newline + 1 : end;
    }

    const char *broken = check_environment(lines);
    for (char **line = lines; *line; line++) {
        broken = broken ? broken : check_size(*line);
        broken = broken ? broken : check_escaping(*line);
        broken = broken ? broken : check_as_values(*line);
        free(*line);
    }
    return broken;
}

static const struct card_identity card = {"NVIDIA A100-SXM4-80GB", 79 * GiB + 150 * MiB};

static void read_file(struct settings *settings, struct span text, char *const *environment,
                      struct hearing *hearing)
{
    const struct config config = {"file", text, NULL};
    settings_parse(settings, environment, NULL);
    config_apply(&config, settings, environment, &(struct settings_listener){hear, hearing});
    config_apply_to_card(&config, settings, &card);
}

static bool have_same_values(const struct settings *one, const struct settings *other)
{
    for (enum setting_id id = 0; id < SETTING_COUNT; id++) {
        char first[SETTINGS_PATH_MAX], second[SETTINGS_PATH_MAX];
        struct text a = text_over(first, sizeof first), b = text_over(second, sizeof second);
        settings_add_value(&a, one, id);
        settings_add_value(&b, other, id);
        if (strcmp(first, second) != 0)
            return false;
    }
    return true;
}

/* `before`, the text with each line feed made `line_end`, and `after`. The caller frees it. */
static struct span rewritten(const char *before, struct span text, const char *line_end,
                             const char *after)
{
    char *bytes = malloc(strlen(before) + text.length * strlen(line_end) + strlen(after) + 1);
    char *end = stpcpy(bytes, before);
    for (size_t i = 0; i < text.length; i++) {
        if (text.start[i] == '\n')
            end = stpcpy(end, line_end);
        else
            *end++ = text.start[i];
    }
    return (struct span){bytes, (size_t)(stpcpy(end, after) - bytes)};
}

static const char *check_file(struct span text)
{
    static char *const none[] = {NULL};
    static char *const scheduled[] = {"CUHEADROOM_LIMIT=lots", "_CUHEADROOM_LIMIT=3G",
                                      "CUHEADROOM_POOL=on", NULL};
    static struct settings plain, other;
    struct hearing hearing = {0};
    read_file(&plain, text, none, &hearing);
    if (hearing.broken)
        return hearing.broken;

    read_file(&other, text, scheduled, &(struct hearing){0});
    if (size_resolve(other.limit, card.total, 0) != 3 * GiB || other.pool != POOL_ON)
        return "no file overrides the scheduler or a variable";

    struct span saved = rewritten("\uFEFF", text, " \r\n\r\n", "\r\n# the end");
    read_file(&other, saved, none, &(struct hearing){0});
    free((char *)saved.start);
    if (!have_same_values(&plain, &other))
        return "a byte order mark, CRLF, blanks and comments change no value";

    struct span longer = rewritten("", text, "\n", "\n[all]\nJOB = last");
    read_file(&other, longer, none, &(struct hearing){0});
    free((char *)longer.start);
    return strcmp(other.job, "last") == 0 ? NULL : "no mistake spoils a later line";
}

const char *config_broken_property(const char *bytes, size_t count)
{
    /* At its exact size and with no terminator, so that a sanitizer sees one byte too many. */
    char *copy = memcpy(malloc(count + !count), bytes, count);
    struct span text = {copy, count};
    const char *broken = config_refusal(text) ? NULL : check_file(text);
    free(copy);
    return broken;
}
