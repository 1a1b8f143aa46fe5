#include "shim/ctl/describe.h"

#include "shim/base/settings_parse.h"

#include <stdio.h>
#include <string.h>

static void print_field(const char *before, const char *key, const char *value)
{
    struct text json = TEXT_ON_STACK(SETTINGS_PATH_MAX * TEXT_JSON_GROWTH);
    text_add_json(&json, value);
    printf("%s\"%s\": %s", before, key, json.data);
}

static void print_variable(const char *before, enum setting_id id)
{
    if (id == SETTING_COUNT)
        print_field(before, "variable", NULL);
    else
        printf("%s\"variable\": \"" SETTINGS_PREFIX "%s\"", before, settings_table[id].name);
}

static void print_line(unsigned line)
{
    if (line)
        printf(", \"line\": %u", line);
    else
        print_field(", ", "line", NULL);
}

static void print_problem(void *context, const struct settings_mistake *mistake)
{
    size_t *printed = context;
    print_variable((*printed)++ ? ",\n{" : "\n{", mistake->id);
    print_field(", ", "message", mistake->message);
    print_line(mistake->line);
    fputs("}", stdout);
}

static const char *type_name(const struct setting *setting)
{
    static const char *const names[] = {
        [SETTING_TYPE_SIZE] = "size",     [SETTING_TYPE_DURATION] = "duration",
        [SETTING_TYPE_CHOICE] = "choice", [SETTING_TYPE_SWITCH] = "switch",
        [SETTING_TYPE_NAME] = "name",     [SETTING_TYPE_PATH] = "path"};
    return names[setting->type];
}

static void print_value(const struct settings *settings, enum setting_id id)
{
    struct text value = TEXT_ON_STACK(SETTINGS_PATH_MAX);
    settings_add_value(&value, settings, id);
    bool is_default =
        settings_table[id].fallback ? !value.length : !strcmp(value.data, settings_default(id));
    print_field(", ", "value", is_default ? NULL : value.data);
    print_line(settings->origins[id].line);
}

static void print_sections(const struct config *config, enum setting_id id)
{
    static struct settings scratch;
    size_t printed = 0;
    fputs(", \"sections\": [", stdout);
    for (struct config_reader reader = {.config = config}; config_next(&reader);) {
        struct setting_origin origin = {FROM_FILE, reader.line};
        if (reader.id != id || reader.section.kind == SECTION_ALL ||
            reader.section.kind == SECTION_INVALID ||
            settings_take(&scratch, id, reader.value, origin, NULL))
            continue;
        struct text heading = TEXT_ON_STACK(SETTINGS_JOB_MAX);
        text_add_bytes(&heading, reader.section.heading.start, reader.section.heading.length);
        print_field(printed++ ? ", {" : "{", "heading", heading.data);
        print_value(&scratch, id);
        fputs("}", stdout);
    }
    fputs("]", stdout);
}

static void print_setting(const struct settings *settings, const struct config *config,
                          enum setting_id id)
{
    static const char *const sources[] = {[FROM_DEFAULT] = "default",
                                          [FROM_FILE] = "file",
                                          [FROM_SCHEDULER] = "scheduler",
                                          [FROM_VARIABLE] = "variable"};
    const struct setting *setting = &settings_table[id];
    struct text values = TEXT_ON_STACK(SETTINGS_JOB_MAX);
    settings_add_values(&values, id);

    print_field(id ? ",\n{" : "\n{", "name", setting->name);
    print_variable(", ", id);
    print_field(", ", "type", type_name(setting));
    print_field(", ", "values", values.data);
    print_field(", ", "default", settings_default(id));
    print_field(", ", "help", setting->help);
    print_value(settings, id);
    print_field(", ", "source", sources[settings->origins[id].source]);
    print_sections(config, id);
    fputs("}", stdout);
}

void describe_settings(char *const *environment, const struct card_identity *card)
{
    struct settings settings;
    size_t problems = 0;
    const struct settings_listener listener = {print_problem, &problems};
    fputs("{\"problems\": [", stdout);
    settings_parse(&settings, environment, &listener);
    struct config config = config_read(&settings);
    config_apply(&config, &settings, environment, &listener);
    if (card)
        config_apply_to_card(&config, &settings, card);
    print_field("],\n", "file", config.text.start ? config.path : NULL);
    fputs(",\n\"settings\": [", stdout);
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        print_setting(&settings, &config, id);
    fputs("]}\n", stdout);
}
