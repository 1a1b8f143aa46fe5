/* From the text of a settings file to values, with a message for each mistake. */
#include "shim/base/config.h"
#include "shim/base/settings_parse.h"

#include <string.h>

/* Room for the end of any path, escaped, beside what is said of a variable. */
enum { PATH_SHOWN_MAX = 256, MESSAGE_MAX = 4 * PATH_SHOWN_MAX + SETTINGS_MESSAGE_MAX };

static void add_path(struct text *text, const char *path)
{
    size_t hidden = minus(strlen(path), PATH_SHOWN_MAX);
    text_add(text, hidden ? "..." : "");
    text_add_printable(text, path + hidden);
}

void config_add_place(struct text *text, const struct config *config, unsigned line)
{
    add_path(text, config->path);
    text_format(text, ":%u: ", line);
}

static void complain(const struct config_reader *reader, enum setting_id id, const char *words)
{
    struct text message = TEXT_ON_STACK(MESSAGE_MAX);
    config_add_place(&message, reader->config, reader->line);
    text_add(&message, words);
    settings_complain(reader->listener, (struct settings_mistake){id, reader->line, message.data});
}

static void complain_of_value(const struct config_reader *reader, const char *problem)
{
    struct text words = TEXT_ON_STACK(SETTINGS_MESSAGE_MAX);
    text_format(&words, "%s = ", settings_table[reader->id].name);
    settings_add_invalid(&words, reader->id, reader->value, problem);
    text_add(&words, " The line is ignored.");
    complain(reader, reader->id, words.data);
}

/* A # or a ; in the middle of a name or a path is part of it. */
static struct span before_comment_after_blank(struct span rest)
{
    struct span value = {rest.start, 0};
    do {
        span_take_until(&rest, "#;");
        value.length = (size_t)(rest.start - value.start);
    } while (span_strip_end(value).length == value.length &&
             (span_peel(&rest, "#", "") || span_peel(&rest, ";", "")));
    return span_strip(value);
}

static struct span before_comment(struct span line)
{
    return before_comment_after_blank(span_take_until(&line, "#"));
}

/* Finds the value in what follows the equals sign. Returns NULL, or what is wrong. */
static const char *find_value(struct config_reader *reader, struct span rest)
{
    enum setting_type type = settings_table[reader->id].type;
    bool is_text = type == SETTING_TYPE_NAME || type == SETTING_TYPE_PATH;
    struct span quoted = reader->value = span_strip(rest);
    const char *closing = span_open_quote(&quoted);
    if (closing) {
        const char *end = memmem(quoted.start, quoted.length, closing, strlen(closing));
        if (!end)
            return "its quote is not closed";
        struct span inside = {quoted.start, (size_t)(end - quoted.start)};
        struct span after = {end, quoted.length - inside.length};
        span_peel(&after, closing, "");
        if (before_comment(after).length)
            return "there is more after its closing quote";
        reader->value = span_trim(inside);
    } else {
        reader->value = is_text ? before_comment_after_blank(rest) : before_comment(rest);
    }
    bool is_literal = closing && *closing == '\'';
    if (!is_literal && memchr(reader->value.start, '$', reader->value.length))
        return "no shell reads this file, so $ is not expanded";
    return NULL;
}

static void read_heading(struct config_reader *reader, struct span line)
{
    const char *problem = section_parse(line, &reader->section);
    if (!problem)
        return;
    struct text words = TEXT_ON_STACK(SETTINGS_MESSAGE_MAX);
    text_add_excerpt(&words, line);
    text_format(&words,
                " is not valid: %s. Use a heading such as [name A100], [size >= 40G], "
                "[partition debug] or [all]. The section is ignored.",
                problem);
    complain(reader, SETTING_COUNT, words.data);
}

static struct span plain_name(struct span name)
{
    struct span exported = name;
    if (span_peel_word(&exported, "export") && span_strip(exported).start != exported.start)
        name = exported;
    name = span_trim(name);
    span_peel_word(&name, SETTINGS_PREFIX);
    return name;
}

static enum setting_id find_setting(struct span name)
{
    enum setting_id id = 0;
    while (id < SETTING_COUNT && !span_same_word(name, span_of(settings_table[id].name)))
        id++;
    return id;
}

/* Why the setting cannot stand where it does, or NULL. */
static const char *misplacement(const struct config_reader *reader)
{
    if (reader->id == SETTING_CONFIG)
        return "can only be a variable, since one file cannot name another";
    if (section_is_for_some(&reader->section) && !settings_table[reader->id].per_card)
        return "is the same for all of a process's cards, so it belongs above the first section "
               "or under [all]";
    return NULL;
}

static bool read_assignment(struct config_reader *reader, struct span line)
{
    struct span rest = line;
    struct span name = plain_name(span_take_until(&rest, "=#"));
    reader->id = find_setting(name);

    struct text words = TEXT_ON_STACK(SETTINGS_MESSAGE_MAX);
    if (!span_peel(&rest, "=", "") || !name.length) {
        text_add(&words, "\"");
        text_add_excerpt(&words, before_comment(line));
        text_add(&words, "\" is not of the form NAME = value. Start a comment with #.");
    } else if (reader->id == SETTING_COUNT) {
        text_add_excerpt(&words, name);
        settings_add_unknown(&words, "", name);
    } else if (misplacement(reader)) {
        text_format(&words, "%s %s. The line is ignored.", settings_table[reader->id].name,
                    misplacement(reader));
    } else {
        const char *problem = find_value(reader, rest);
        if (problem)
            complain_of_value(reader, problem);
        return !problem && reader->value.length;
    }
    complain(reader, reader->id, words.data);
    return false;
}

/* A line ends with LF, CRLF, CR or the file. */
static struct span next_line(struct config_reader *reader)
{
    struct span text = reader->config->text;
    struct span rest = {text.start + reader->offset, text.length - reader->offset};
    struct span line = span_take_until(&rest, "\r\n");
    span_peel(&rest, "\r", "");
    span_peel(&rest, "\n", "");
    reader->offset = text.length - rest.length;
    reader->line++;
    return span_strip(line);
}

bool config_next(struct config_reader *reader)
{
    while (reader->offset < reader->config->text.length) {
        struct span line = next_line(reader);
        if (!line.length || *line.start == '#' || *line.start == ';')
            continue;
        if (*line.start == '[')
            read_heading(reader, before_comment(line));
        else if (read_assignment(reader, line))
            return true;
    }
    return false;
}

/* Stores the line's value if it `applies` and nothing outranks the file; otherwise only checks it.
 */
static void take(const struct config_reader *reader, struct settings *settings, bool applies,
                 char *const *environment)
{
    bool stores = applies && settings->origins[reader->id].source <= FROM_FILE;
    const char *problem =
        settings_take(stores ? settings : NULL, reader->id, reader->value,
                      (struct setting_origin){FROM_FILE, reader->line}, environment);
    if (problem)
        complain_of_value(reader, problem);
}

void config_apply(const struct config *config, struct settings *settings, char *const *environment,
                  const struct settings_listener *listener)
{
    if (config->refusal) {
        struct text message = TEXT_ON_STACK(MESSAGE_MAX);
        text_add(&message, "The settings file ");
        add_path(&message, config->path);
        text_format(&message, " is not used: %s.", config->refusal);
        settings_complain(listener, (struct settings_mistake){SETTING_CONFIG, 0, message.data});
    }
    struct config_reader reader = {.config = config, .listener = listener};
    while (config_next(&reader)) {
        take(&reader, settings, reader.section.kind == SECTION_ALL, environment);
        if (section_is_for_some(&reader.section))
            settings->by_card |= 1U << reader.id;
    }

    struct span partition = settings_look_up(environment, "SLURM_", "JOB_PARTITION");
    for (reader = (struct config_reader){.config = config};
         partition.length && config_next(&reader);)
        if (section_selects_partition(&reader.section, partition))
            take(&reader, settings, true, environment);
}

void config_apply_to_card(const struct config *config, struct settings *settings,
                          const struct card_identity *card)
{
    struct config_reader reader = {.config = config};
    while (config_next(&reader))
        take(&reader, settings, section_selects(&reader.section, card), NULL);
}

const char *config_refusal(struct span text)
{
    if (text.length > CONFIG_MAX)
        return "it is larger than 64 KiB";
    if (span_peel(&text, "\xFF\xFE", "") || span_peel(&text, "\xFE\xFF", ""))
        return "it is in UTF-16. Save it as UTF-8";
    if (memchr(text.start, '\0', text.length))
        return "it has zero bytes, so it is in UTF-16 or is not text. Save it as UTF-8";
    return NULL;
}
