/* The settings table, and what the library would make of an environment. */
#pragma once

/* Prints {"problems": [{"variable", "message"}...], "settings": [{"name", "variable", "type",
 * "values", "default", "help", "value"}...]}. A problem's variable is null for an unknown name;
 * a value is null where the default applies. */
void describe_settings(char *const *environment);
