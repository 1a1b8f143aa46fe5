/* Parts of a string that is not ours to change. Pure functions; the locale plays no part. */
#pragma once

#include "shim/base/text.h"

struct span {
    const char *start;
    size_t length;
};

struct span span_of(const char *string);

/* Removes `before` and `after` from the two ends, if both are there. */
bool span_peel(struct span *span, const char *before, const char *after);

/* Removes `word` from the start, if it is there in any case of ASCII letters. */
bool span_peel_word(struct span *span, const char *word);

/* Whether two are the same but for the case of ASCII letters. */
bool span_same_word(struct span one, struct span other);

/* Returns what precedes the first of the bytes in `stops`, and leaves that byte and the rest. */
struct span span_take_until(struct span *span, const char *stops);

/* Without the blanks at its ends. A value pasted from a document brings no-break spaces or a byte
 * order mark, which count as blanks. */
struct span span_strip(struct span span);
struct span span_strip_end(struct span span);

/* Removes an opening quote, straight or curly. Returns the one that would close it, or NULL. */
const char *span_open_quote(struct span *span);

/* Without the blanks and the matching quotes at its ends. */
struct span span_trim(struct span span);

/* Adds it for a message: printable, and cut short if it is long. */
void text_add_excerpt(struct text *text, struct span span);
enum { EXCERPT_MAX = 80 };
