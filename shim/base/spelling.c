#include "shim/base/spelling.h"

#include "shim/base/size.h"
#include "shim/base/text.h"

#include <stdint.h>
#include <string.h>

enum {
    WORD_MAX = 32,        /* longer words are never suggested; it bounds the table below */
    LETTERS_PER_SLIP = 3, /* with more slips than one in three, it is another word */
};

static bool same(char a, char b)
{
    return text_lower(a) == text_lower(b);
}

/* Edit distance, where swapping two neighbours counts as one edit. Keeps three rows. */
static size_t slips(const char *typed, const char *word, size_t length)
{
    size_t rows[3][WORD_MAX + 1];
    for (size_t j = 0; j <= length; j++)
        rows[0][j] = j;

    size_t i = 0;
    for (; typed[i]; i++) {
        const size_t *older = rows[(i + 2) % 3];
        const size_t *last = rows[i % 3];
        size_t *row = rows[(i + 1) % 3];
        row[0] = i + 1;
        for (size_t j = 0; j < length; j++) {
            row[j + 1] = min(last[j] + !same(typed[i], word[j]), min(last[j + 1], row[j]) + 1);
            if (i > 0 && j > 0 && same(typed[i], word[j - 1]) && same(typed[i - 1], word[j]))
                row[j + 1] = min(row[j + 1], older[j - 1] + 1);
        }
    }
    return rows[i % 3][length];
}

static bool contains(const char *typed, const char *word)
{
    for (; *typed; typed++) {
        size_t i = 0;
        while (word[i] && same(typed[i], word[i]))
            i++;
        if (!word[i])
            return true;
    }
    return false;
}

const char *spelling_suggest(const char *typed, const char *const *words, size_t count)
{
    const char *best = NULL;
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(words[i]);
        if (length > WORD_MAX)
            continue;
        size_t distance = slips(typed, words[i], length);
        bool near = distance <= length / LETTERS_PER_SLIP || contains(typed, words[i]);
        if (near && distance < fewest) {
            best = words[i];
            fewest = distance;
        }
    }
    return best;
}
