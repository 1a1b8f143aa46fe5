/*
 * Writes JSON into a text, minding the commas and the indentation. In every call `key` is the
 * member's name, a literal that needs no escaping, or NULL inside an array.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shim/base/text.h"

struct json {
    struct text *text;
    int depth;
    int flat_from; /* the depth from which values share a line; 0 when none do */
    bool follows;  /* a value has been written at this depth */
};

enum json_layout { JSON_LINES, JSON_FLAT };

/* `bracket` is '{' or '[', and then '}' or ']'. */
void json_open(struct json *json, const char *key, char bracket, enum json_layout layout);
void json_close(struct json *json, char bracket);

void json_unsigned(struct json *json, const char *key, uint64_t value);
void json_signed(struct json *json, const char *key, int64_t value);
void json_bool(struct json *json, const char *key, bool value);
void json_string(struct json *json, const char *key, const char *value); /* any bytes, or NULL */
void json_null(struct json *json, const char *key);
