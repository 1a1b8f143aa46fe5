#include "shim/base/text.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* What decode() gives for a byte that starts no valid character. */
#define INVALID UINT32_MAX

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xC0) == 0x80;
}

/* The length of the UTF-8 sequence that `byte` announces; 0 if it cannot start one. */
static size_t sequence_length(char byte)
{
    unsigned char lead = (unsigned char)byte;
    return lead < 0x80   ? 1
           : lead < 0xC0 ? 0
           : lead < 0xE0 ? 2
           : lead < 0xF0 ? 3
           : lead < 0xF8 ? 4
                         : 0;
}

/* Reads one character, or one invalid byte, and returns how many bytes that took. */
static size_t decode(const char *string, uint32_t *character)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000}; /* below is an overlong form */
    size_t length = sequence_length(string[0]);
    *character = length == 1 ? (unsigned char)string[0] : INVALID;
    if (length <= 1)
        return 1;

    uint32_t value = (unsigned char)string[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if (!is_continuation(string[i]))
            return 1;
        value = value << 6 | ((unsigned char)string[i] & 0x3FU);
    }
    bool surrogate = value >= 0xD800 && value <= 0xDFFF;
    if (value < least[length] || value > 0x10FFFF || surrogate)
        return 1;
    *character = value;
    return length;
}

/* Tests whether a terminal or an editor would act on the character instead of showing it. */
static bool is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7F && c <= 0x9F)         /* C0, DEL and C1 */
           || c == 0x061C || c == 0x200E || c == 0x200F /* direction marks */
           || (c >= 0x2028 && c <= 0x202E)              /* line breaks and overrides */
           || (c >= 0x2066 && c <= 0x2069);             /* isolates */
}

/* Accounts for `wanted` bytes, of which those that fit have been written at the end. */
static void extend(struct text *text, size_t wanted)
{
    size_t start = text->length;
    size_t end = start + wanted;
    if (wanted >= text->capacity - start) {
        text->truncated = true;
        end = text->capacity - 1;
        size_t lead = end;
        while (lead > start && is_continuation(text->data[lead - 1]))
            lead--;
        if (lead > start && sequence_length(text->data[lead - 1]) > end - (lead - 1))
            end = lead - 1;
    }
    text->length = end;
    text->data[end] = '\0';
}

struct text text_over(char *buffer, size_t capacity)
{
    buffer[0] = '\0';
    return (struct text){.data = buffer, .capacity = capacity};
}

void text_add_bytes(struct text *text, const char *bytes, size_t count)
{
    if (text->truncated)
        return;
    size_t room = text->capacity - text->length - 1;
    memcpy(text->data + text->length, bytes, count < room ? count : room);
    extend(text, count);
}

void text_add(struct text *text, const char *string)
{
    text_add_bytes(text, string, strlen(string));
}

void text_vformat(struct text *text, const char *format, va_list arguments)
{
    if (text->truncated)
        return;
    int wanted =
        vsnprintf(text->data + text->length, text->capacity - text->length, format, arguments);
    text->truncated = wanted < 0;
    extend(text, wanted < 0 ? 0 : (size_t)wanted);
}

void text_format(struct text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    text_vformat(text, format, arguments);
    va_end(arguments);
}

/* Adds a backslash, `letter` and `digits` hexadecimal digits, which may be 0: all of it or none. */
static void add_escape(struct text *text, char letter, int digits, uint32_t value)
{
    if (text->length + 2 + (size_t)digits >= text->capacity)
        text->truncated = true;
    text_format(text, "\\%c%.*x", letter, digits, (unsigned)value);
}

void text_add_printable(struct text *text, const char *string)
{
    while (*string && !text->truncated) {
        uint32_t character;
        size_t length = decode(string, &character);
        if (character == INVALID || is_control(character)) {
            for (size_t i = 0; i < length; i++)
                add_escape(text, 'x', 2, (unsigned char)string[i]);
        } else {
            text_add_bytes(text, string, length);
        }
        string += length;
    }
}

void text_add_json(struct text *text, const char *string)
{
    if (!string) {
        text_add(text, "null");
        return;
    }
    text_add(text, "\"");
    while (*string && !text->truncated) {
        uint32_t character;
        size_t length = decode(string, &character);
        if (character == '"' || character == '\\')
            add_escape(text, *string, 0, 0);
        else if (character == INVALID)
            add_escape(text, 'u', 4, 0xFFFD);
        else if (is_control(character))
            add_escape(text, 'u', 4, character);
        else
            text_add_bytes(text, string, length);
        string += length;
    }
    text_add(text, "\"");
}

bool text_is_word(const char *string, const char *word)
{
    while (*word && text_lower(*string) == text_lower(*word)) {
        string++;
        word++;
    }
    return !*string && !*word;
}
