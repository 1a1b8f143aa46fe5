/* What the parser of the variables shares with that of the settings file. Pure. */
#pragma once

#include "shim/base/settings_table.h"
#include "shim/base/span.h"

/* Room for an escaped excerpt and the advice. */
enum { SETTINGS_MESSAGE_MAX = 768 };

/* The value of the variable `prefix` + `name`. As for getenv(), the first entry counts, and the
 * value starts at NULL if there is none. The prefix is not empty. */
struct span settings_look_up(char *const *environment, const char *prefix, const char *name);

/* Stores a value and returns NULL, or returns what is wrong with it and changes nothing. With no
 * `settings` it only checks. `environment` gives the home directory, and may be NULL. */
const char *settings_take(struct settings *settings, enum setting_id id, struct span typed,
                          struct setting_origin origin, char *const *environment);

/* Adds "lots is not valid: it is not a size. Use a size such as 8G or 25%." */
void settings_add_invalid(struct text *message, enum setting_id id, struct span typed,
                          const char *problem);

/* Adds " is not a setting. Did you mean <prefix>LIMIT?" for a `name` that has no prefix. */
void settings_add_unknown(struct text *message, const char *prefix, struct span name);

static inline void settings_complain(const struct settings_listener *listener,
                                     struct settings_mistake mistake)
{
    if (listener)
        listener->complain(listener->context, &mistake);
}
