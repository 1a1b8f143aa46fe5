/* Members of a JSON object on stdout. Each begins with a comma, so none can be the first. */
#pragma once

#include <stdint.h>

/* For text of up to 256 bytes. */
void json_print_text(const char *key, const char *value);

/* Also prints KEY_hex, the exact bytes: JSON has no way to write a byte that is not UTF-8, and two
 * names may differ in only that. */
void json_print_name(const char *key, const char *value);

void json_print_number(const char *key, uint64_t value);
