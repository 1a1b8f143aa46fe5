/* What each setting is called, takes and means. Only the parser and cuheadroom-ctl need this. */
#pragma once

#include "shim/base/settings.h"
#include "shim/base/text.h"

enum setting_type {
    SETTING_TYPE_SIZE,     /* struct size */
    SETTING_TYPE_DURATION, /* uint64_t milliseconds; 0 is unset */
    SETTING_TYPE_CHOICE,   /* an int or an enum */
    SETTING_TYPE_SWITCH,   /* a choice of 0 or 1, so its option takes no value */
    SETTING_TYPE_NAME,     /* char[SETTINGS_JOB_MAX] */
    SETTING_TYPE_PATH,     /* char[SETTINGS_PATH_MAX]; a leading ~/ is the home directory */
};

enum { SETTING_CHOICES_MAX = 5 };

struct setting_choice {
    const char *word;
    int value;
};

struct setting {
    const char *name; /* without SETTINGS_PREFIX */
    enum setting_type type;
    bool per_card;                                          /* a section of the file may give it */
    size_t offset, size;                                    /* in struct settings */
    struct setting_choice choices[SETTING_CHOICES_MAX + 1]; /* ends with a NULL word */
    /* Optional. May adjust a parsed value, or refuse it by returning what is wrong. */
    const char *(*check)(void *value);
    const char *values;   /* completes "use ..."; for a choice its words serve instead */
    const char *fallback; /* the default, in words; for a choice it is the word for 0 */
    const char *help;
};

extern const struct setting settings_table[SETTING_COUNT];

/* Adds what the setting takes: "auto, fit or real". */
void settings_add_values(struct text *text, enum setting_id id);

/* Adds the setting's value as it would be typed, unescaped; nothing if it is unset. */
void settings_add_value(struct text *text, const struct settings *settings, enum setting_id id);

const char *settings_default(enum setting_id id);
