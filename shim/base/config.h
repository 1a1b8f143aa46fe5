/* The settings file: NAME = value lines, # comments, and sections for some cards or jobs.
 *
 * The file fills in what the variables leave open. Its mistakes each cost one message and their own
 * line. Only config_read() is not pure. */
#pragma once

#include "shim/base/config_section.h"
#include "shim/base/settings.h"

#define CONFIG_DEFAULT "/etc/cuheadroom.conf"
#define CONFIG_NONE "/dev/null"
#define CONFIG_MAX (64 * KiB)

struct config {
    const char *path;
    struct span text;    /* starts at NULL if there is no file, or it was refused */
    const char *refusal; /* why, or NULL */
};

/* Reads the file that the settings name, and keeps its path by reference. It is no fault
 * that the default file is missing. Keeps errno, and is no cancellation point. */
struct config config_read(const struct settings *settings);
void config_release(struct config *config);

/* Why these bytes cannot be a settings file, or NULL. */
const char *config_refusal(struct span text);

/* Stores the values that are for every card, and tells of every mistake. `environment` gives the
 * home directory and the job's partition. `listener` may be NULL. */
void config_apply(const struct config *config, struct settings *settings, char *const *environment,
                  const struct settings_listener *listener);

/* After that, stores the values of the sections that select this card. */
void config_apply_to_card(const struct config *config, struct settings *settings,
                          const struct card_identity *card);

/* Adds "/etc/cuheadroom.conf:12: ". */
void config_add_place(struct text *text, const struct config *config, unsigned line);

/* Goes through the lines that give a setting a value. Set the first two fields, and zero the rest.
 */
struct config_reader {
    const struct config *config;
    const struct settings_listener *listener;
    size_t offset;

    /* The line that config_next() found. Its value has yet to be parsed. */
    unsigned line;
    struct section section;
    enum setting_id id;
    struct span value;
};

bool config_next(struct config_reader *reader);
