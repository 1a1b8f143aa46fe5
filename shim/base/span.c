#include "shim/base/span.h"

#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

struct span span_of(const char *string)
{
    return (struct span){string, strlen(string)};
}

bool span_peel(struct span *span, const char *before, const char *after)
{
    size_t head = strlen(before);
    size_t tail = strlen(after);
    if (span->length < head + tail || memcmp(span->start, before, head) != 0 ||
        memcmp(span->start + span->length - tail, after, tail) != 0)
        return false;
    span->start += head;
    span->length -= head + tail;
    return true;
}

bool span_same_word(struct span one, struct span other)
{
    if (one.length != other.length)
        return false;
    for (size_t i = 0; i < one.length; i++)
        if (text_lower(one.start[i]) != text_lower(other.start[i]))
            return false;
    return true;
}

bool span_peel_word(struct span *span, const char *word)
{
    size_t length = strlen(word);
    if (span->length < length || !span_same_word((struct span){span->start, length}, span_of(word)))
        return false;
    span->start += length;
    span->length -= length;
    return true;
}

struct span span_take_until(struct span *span, const char *stops)
{
    struct span taken = {span->start, 0};
    while (taken.length < span->length && !strchr(stops, span->start[taken.length]))
        taken.length++;
    span->start += taken.length;
    span->length -= taken.length;
    return taken;
}

static bool peel_blank(struct span *span, bool at_end)
{
    static const char blanks[][4] = {" ", "\t", "\r", "\n", "\u00A0", "\u200B", "\uFEFF"};
    for (size_t i = 0; i < COUNT(blanks); i++)
        if (at_end ? span_peel(span, "", blanks[i]) : span_peel(span, blanks[i], ""))
            return true;
    return false;
}

struct span span_strip_end(struct span span)
{
    while (peel_blank(&span, true))
        continue;
    return span;
}

struct span span_strip(struct span span)
{
    while (peel_blank(&span, false))
        continue;
    return span_strip_end(span);
}

const char *span_open_quote(struct span *span)
{
    static const char quotes[][2][4] = {
        {"\"", "\""}, {"'", "'"}, {"\u201C", "\u201D"}, {"\u2018", "\u2019"}};
    for (size_t i = 0; i < COUNT(quotes); i++)
        if (span_peel(span, quotes[i][0], ""))
            return quotes[i][1];
    return NULL;
}

struct span span_trim(struct span span)
{
    for (;;) {
        span = span_strip(span);
        struct span inside = span;
        const char *closing = span_open_quote(&inside);
        if (!closing || !span_peel(&inside, "", closing))
            return span;
        span = inside;
    }
}

void text_add_excerpt(struct text *text, struct span span)
{
    struct text shown = TEXT_ON_STACK(EXCERPT_MAX);
    text_add_bytes(&shown, span.start, span.length);
    text_add_printable(text, shown.data);
    text_add(text, shown.truncated ? "..." : "");
}
