#include "shim/report/json.h"

#include <inttypes.h>

static void new_line(struct json *json)
{
    text_format(json->text, "\n%*s", json->depth, "");
}

static void begin_value(struct json *json, const char *key)
{
    if (json->follows)
        text_add(json->text, json->flat_from ? ", " : ",");
    if (json->depth > 0 && !json->flat_from)
        new_line(json);
    if (key)
        text_format(json->text, "\"%s\": ", key);
    json->follows = true;
}

void json_open(struct json *json, const char *key, char bracket, enum json_layout layout)
{
    begin_value(json, key);
    text_add_bytes(json->text, &bracket, 1);
    json->depth++;
    json->follows = false;
    if (layout == JSON_FLAT && !json->flat_from)
        json->flat_from = json->depth;
}

void json_close(struct json *json, char bracket)
{
    json->depth--;
    if (json->follows && !json->flat_from)
        new_line(json);
    if (json->depth < json->flat_from)
        json->flat_from = 0;
    text_add_bytes(json->text, &bracket, 1);
    json->follows = true;
}

void json_unsigned(struct json *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    text_format(json->text, "%" PRIu64, value);
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    begin_value(json, key);
    text_format(json->text, "%" PRId64, value);
}

void json_bool(struct json *json, const char *key, bool value)
{
    begin_value(json, key);
    text_add(json->text, value ? "true" : "false");
}

void json_string(struct json *json, const char *key, const char *value)
{
    begin_value(json, key);
    text_add_json(json->text, value);
}

void json_null(struct json *json, const char *key)
{
    json_string(json, key, NULL);
}
