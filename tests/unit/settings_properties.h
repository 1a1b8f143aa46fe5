/* What must hold of the settings parser for any input. Shared by the seeded test and libFuzzer. */
#pragma once

#include <stddef.h>

/* Reads `bytes` as lines of an environment, and tries each line as every setting's value too.
 * Returns the property that was broken, or NULL. */
const char *settings_broken_property(const char *bytes, size_t count);

/* The same for `bytes` as a settings file. */
const char *config_broken_property(const char *bytes, size_t count);
