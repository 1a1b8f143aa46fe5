#include "shim/base/text.h"
#include "tests/unit/unit.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

TEST(pieces_are_joined)
{
    struct text text = TEXT_ON_STACK(8);
    text_add(&text, "a");
    text_format(&text, "%d%s", 12, "b");
    text_add_bytes(&text, "cdefg", 3);
    ck_assert_str_eq(text.data, "a12bcde");
    ck_assert_uint_eq(text.length, 7);
    ck_assert(!text.truncated);
}

TEST(a_cut_leaves_whole_characters_and_nothing_follows_it)
{
    struct text added = TEXT_ON_STACK(6);
    struct text formatted = TEXT_ON_STACK(6);
    text_add(&added, "€€");
    text_format(&formatted, "%s", "€€");
    text_add(&added, "a");
    text_format(&formatted, "a");
    ck_assert_str_eq(added.data, "€");
    ck_assert_str_eq(formatted.data, "€");
    ck_assert(added.truncated && formatted.truncated);
}

TEST(a_cut_leaves_whole_escapes)
{
    struct text terminal = TEXT_ON_STACK(8);
    struct text json = TEXT_ON_STACK(5);
    text_add_printable(&terminal, "\n\n");
    text_add_json(&json, "\"\"");
    ck_assert_str_eq(terminal.data, "\\x0a");
    ck_assert_str_eq(json.data, "\"\\\"");
}

TEST(a_buffer_of_one_byte_holds_the_empty_text)
{
    struct text text = TEXT_ON_STACK(1);
    text_add(&text, "");
    ck_assert(!text.truncated);
    text_add(&text, "a");
    ck_assert_str_eq(text.data, "");
    ck_assert(text.truncated);
}

/* A right-to-left override, spelt so that it cannot reorder this file. */
static const char override[] = {'\xE2', '\x80', '\xAE', 0};

static const struct {
    const char *raw;
    const char *printable;
    const char *json;
} escapes[] = {
    {"/data/día 日本 😀", "/data/día 日本 😀", "\"/data/día 日本 😀\""},
    {"a\"b\\c", "a\"b\\c", "\"a\\\"b\\\\c\""},
    {"\x1b[2J\n\x7f", "\\x1b[2J\\x0a\\x7f", "\"\\u001b[2J\\u000a\\u007f\""},
    {"\xC2\x9B", "\\xc2\\x9b", "\"\\u009b\""},
    {override, "\\xe2\\x80\\xae", "\"\\u202e\""},
    {"caf\xE9!", "caf\\xe9!", "\"caf\\ufffd!\""},                     /* Latin-1 */
    {"\xE2\x82", "\\xe2\\x82", "\"\\ufffd\\ufffd\""},                 /* cut short */
    {"\xC0\xAF", "\\xc0\\xaf", "\"\\ufffd\\ufffd\""},                 /* overlong */
    {"\xED\xA0\x80", "\\xed\\xa0\\x80", "\"\\ufffd\\ufffd\\ufffd\""}, /* surrogate */
    {"\xF4\x90\x80\x80", "\\xf4\\x90\\x80\\x80", "\"\\ufffd\\ufffd\\ufffd\\ufffd\""}, /* too high */
};

TEST_LOOP(other_peoples_text_stays_text, COUNT(escapes))
{
    struct text terminal = TEXT_ON_STACK(64);
    struct text json = TEXT_ON_STACK(64);
    text_add_printable(&terminal, escapes[_i].raw);
    text_add_json(&json, escapes[_i].raw);
    ck_assert_str_eq(terminal.data, escapes[_i].printable);
    ck_assert_str_eq(json.data, escapes[_i].json);
}

TEST(no_string_is_null_in_json)
{
    struct text json = TEXT_ON_STACK(8);
    text_add_json(&json, NULL);
    ck_assert_str_eq(json.data, "null");
}

TEST(a_word_matches_whole_and_in_any_case)
{
    ck_assert(text_is_word("InFo", "info"));
    ck_assert(!text_is_word("inf", "info"));
    ck_assert(!text_is_word("infos", "info"));
}
