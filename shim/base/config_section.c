#include "shim/base/config_section.h"

#include "shim/base/size.h"

/* What stands between the words of a card's name, or around them in a heading. */
#define SEPARATORS " \t-_/().:=\"'"

/* Takes the next word off `rest`. Its length is 0 if there is none. */
static struct span next_word(struct span *rest)
{
    struct span word = span_take_until(rest, SEPARATORS);
    while (!word.length && rest->length) {
        *rest = (struct span){rest->start + 1, rest->length - 1};
        word = span_take_until(rest, SEPARATORS);
    }
    return word;
}

static bool has_word(struct span name, struct span wanted)
{
    for (struct span word; (word = next_word(&name)).length;)
        if (span_same_word(word, wanted))
            return true;
    return false;
}

/* Whole words, so that A10 is no A100. */
static bool has_all_words(struct span name, struct span wanted)
{
    for (struct span word; (word = next_word(&wanted)).length;)
        if (!has_word(name, word))
            return false;
    return true;
}

static bool is_plain(struct span word)
{
    for (size_t i = 0; i < word.length; i++) {
        char c = text_lower(word.start[i]);
        if (!(c >= 'a' && c <= 'z') && !(c >= '0' && c <= '9'))
            return false;
    }
    return true;
}

/* A pattern, or a character that only looks plain, would match no card and nobody would notice. */
static const char *parse_names(struct span names, struct section *section)
{
    section->names = names;
    do {
        struct span words = span_take_until(&names, ",");
        struct span word = next_word(&words);
        if (!word.length)
            return "a name is missing";
        for (; word.length; word = next_word(&words))
            if (!is_plain(word))
                return "a name is words of letters and digits, with no wildcard";
    } while (span_peel(&names, ",", ""));
    return NULL;
}

static const char *parse_partitions(struct span names, struct section *section)
{
    section->names = names;
    do {
        struct span name = span_trim(span_take_until(&names, ","));
        if (!name.length)
            return "a name is missing";
        span_take_until(&name, " \t*?=:\"'");
        if (name.length)
            return "partitions are whole names with commas between them, and no wildcard";
    } while (span_peel(&names, ",", ""));
    return NULL;
}

static const char *parse_bounds(struct span bounds, struct section *section)
{
    bool above = span_peel(&bounds, ">", "");
    bool below = !above && span_peel(&bounds, "<", "");
    bool equal = span_peel(&bounds, "=", "") || (!above && !below);

    bounds = span_trim(bounds);
    struct text typed = TEXT_ON_STACK(EXCERPT_MAX);
    text_add_bytes(&typed, bounds.start, bounds.length);
    struct size size;
    const char *problem = typed.truncated ? "it is too long" : size_parse(typed.data, &size);
    if (problem)
        return problem;
    if (size.kind != SIZE_BYTES || size.value < GiB)
        return "a card's size is 1G or more, with its unit";
    section->least = below ? 0 : size.value + !equal;
    section->most = above ? UINT64_MAX : size.value - !equal;
    return NULL;
}

const char *section_parse(struct span line, struct section *section)
{
    *section = (struct section){.kind = SECTION_INVALID};
    if (!span_peel(&line, "[", "]"))
        return "it does not end with ]";
    struct span rest = section->heading = span_strip(line);

    enum section_kind kind = SECTION_ALL;
    const char *problem = NULL;
    if (span_peel_word(&rest, "name")) {
        kind = SECTION_NAME;
        problem = parse_names(span_strip(rest), section);
    } else if (span_peel_word(&rest, "size")) {
        kind = SECTION_SIZE;
        problem = parse_bounds(span_strip(rest), section);
    } else if (span_peel_word(&rest, "partition")) {
        kind = SECTION_PARTITION;
        problem = span_strip(rest).start == rest.start && rest.length
                      ? "there is no such kind of section"
                      : parse_partitions(span_strip(rest), section);
    } else if (!span_same_word(rest, span_of("all"))) {
        problem = "there is no such kind of section";
    }
    if (!problem)
        section->kind = kind;
    return problem;
}

bool section_selects(const struct section *section, const struct card_identity *card)
{
    if (section->kind == SECTION_SIZE) {
        /* The driver keeps a little of every card, so one that is sold as 80 GB has less. */
        uint64_t size = (card->total + GiB - 1) / GiB * GiB;
        return size >= section->least && size <= section->most;
    }
    if (section->kind != SECTION_NAME)
        return false;
    struct span names = section->names;
    do {
        if (has_all_words(span_of(card->name), span_take_until(&names, ",")))
            return true;
    } while (span_peel(&names, ",", ""));
    return false;
}

bool section_selects_partition(const struct section *section, struct span partition)
{
    if (section->kind != SECTION_PARTITION)
        return false;
    struct span names = section->names;
    do {
        if (span_same_word(span_trim(span_take_until(&names, ",")), partition))
            return true;
    } while (span_peel(&names, ",", ""));
    return false;
}
