#include "shim/ctl/describe.h"

#include "shim/base/settings_table.h"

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

static void print_problem(void *context, enum setting_id id, const char *message)
{
    size_t *printed = context;
    print_variable((*printed)++ ? ",\n{" : "\n{", id);
    print_field(", ", "message", message);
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

static void print_setting(const struct settings *settings, enum setting_id id)
{
    const struct setting *setting = &settings_table[id];
    struct text values = TEXT_ON_STACK(SETTINGS_JOB_MAX);
    settings_add_values(&values, id);
    struct text value = TEXT_ON_STACK(SETTINGS_PATH_MAX);
    settings_add_value(&value, settings, id);
    bool is_default = setting->fallback ? !value.length : !strcmp(value.data, settings_default(id));

    print_field(id ? ",\n{" : "\n{", "name", setting->name);
    print_variable(", ", id);
    print_field(", ", "type", type_name(setting));
    print_field(", ", "values", values.data);
    print_field(", ", "default", settings_default(id));
    print_field(", ", "help", setting->help);
    print_field(", ", "value", is_default ? NULL : value.data);
    fputs("}", stdout);
}

void describe_settings(char *const *environment)
{
    struct settings settings;
    size_t problems = 0;
    fputs("{\"problems\": [", stdout);
    settings_parse(&settings, environment, &(struct settings_listener){print_problem, &problems});
    fputs("],\n\"settings\": [", stdout);
    for (enum setting_id id = 0; id < SETTING_COUNT; id++)
        print_setting(&settings, id);
    fputs("]}\n", stdout);
}
