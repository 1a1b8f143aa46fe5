#include "shim/ctl/json.h"

#include "shim/base/text.h"

#include <inttypes.h>
#include <stdio.h>

enum { LONGEST = 256 };

void json_print_text(const char *key, const char *value)
{
    struct text json = TEXT_ON_STACK((size_t)LONGEST * TEXT_JSON_GROWTH + sizeof "\"\"");
    text_add_json(&json, value);
    printf(", \"%s\": %s", key, json.data);
}

void json_print_name(const char *key, const char *value)
{
    json_print_text(key, value);
    printf(", \"%s_hex\": \"", key);
    for (; *value; value++)
        printf("%02x", (unsigned char)*value);
    fputs("\"", stdout);
}

void json_print_number(const char *key, uint64_t value)
{
    printf(", \"%s\": %" PRIu64, key, value);
}
