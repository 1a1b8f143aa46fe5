/* Text built in the caller's buffer.
 *
 * Nothing here allocates, locks or fails. The buffer is always terminated. What does not fit is
 * dropped, never in the middle of a character or an escape; `truncated` then stays set and later
 * additions are dropped too, so the result is always a prefix of what was meant.
 *
 *     struct text line = TEXT_ON_STACK(256);
 *     text_add(&line, "cannot write ");
 *     text_add_printable(&line, path);
 *     log_warn("%s", line.data);
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

struct text {
    char *data;
    size_t capacity; /* of data, with the terminator; at least 1 */
    size_t length;
    bool truncated;
};

/* An empty text that lives to the end of the enclosing block. */
#define TEXT_ON_STACK(capacity) text_over((char[capacity]){0}, capacity)

/* An empty text in `buffer`. */
struct text text_over(char *buffer, size_t capacity);

void text_add(struct text *text, const char *string);
void text_add_bytes(struct text *text, const char *bytes, size_t count);

/* As printf. Avoid %f and %g, which follow the job's locale. */
void text_format(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void text_vformat(struct text *text, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* Someone else's text, for a terminal or a log. Control characters (newline too), characters that
 * reorder a line and invalid UTF-8 appear as \xNN, so they cannot forge or hide output. */
void text_add_printable(struct text *text, const char *string);

/* Someone else's text as a JSON string, quotes included; NULL gives null. Each byte of invalid
 * UTF-8 becomes U+FFFD. Takes at most TEXT_JSON_GROWTH bytes for each byte, and the quotes. */
void text_add_json(struct text *text, const char *string);
enum { TEXT_JSON_GROWTH = 6 };

/* Tests whether `string` is `word`, in any case of ASCII letters, whatever the locale. */
bool text_is_word(const char *string, const char *word);

/* ASCII only: in a Turkish locale tolower() would not turn "MIB" into "mib". */
static inline char text_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}
