/* A quick, repeatable share of what `make fuzz` does. */
#include "shim/base/text.h"
#include "tests/unit/settings_properties.h"
#include "tests/unit/unit.h"

#include <stdlib.h>

enum { SEEDS = 4, INPUTS = 1500 };

/* clang-format off */
static const char *const pieces[] = {
    "0", "1", "5", "50", "100", "1024", "99999999999", ".", ",", "+", "-", "e", "%",
    "B", "k", "M", "g", "T", "i", "on", "False", "auto", "quiet", "/", "~/", "=",
    " ", "\r", "\n", "\"", "'", "\u00A0", "\u201C", "\u201D", "\uFEFF", "\x1b", "\xE2\x80",
    "\nHOME=", "\nCUHEADROOM_", "\ncuheadroom_", "RESERVE", "LOG", "\nCUHEADROOM_REPORT=",
};
static const char *const file_pieces[] = {
    "\n", "\r", "\nRESERVE=", "\nlimit = ", "\nexport cuheadroom_job=", "\nReport =", "\npool=",
    "\n[name ", "\n[partition ", "\n[size >= ", "\n[all]", "[", "]", "A100", ",", "=", "#", ";", "$", " ", "\t",
    "\"", "'", "\u201C", "\u201D", "\uFEFF", "\xE2\x80", "\x1b", "2G", "40G", "off", "default", "~/",
};
/* clang-format on */

static const struct parser {
    const char *(*broken_property)(const char *bytes, size_t count);
    const char *const *pieces;
    size_t count;
    int pieces_max;
} parsers[] = {
    {settings_broken_property, pieces, sizeof pieces / sizeof *pieces, 6},
    {config_broken_property, file_pieces, sizeof file_pieces / sizeof *file_pieces, 12},
};

TEST_LOOP(no_input_breaks_the_parsers_promises, 2 * SEEDS)
{
    const struct parser *parser = &parsers[_i / SEEDS];
    unsigned seed = (unsigned)_i;
    for (int i = 0; i < INPUTS; i++) {
        struct text input = TEXT_ON_STACK(8192);
        for (int left = 1 + rand_r(&seed) % parser->pieces_max; left > 0; left--) {
            const char *piece = parser->pieces[(size_t)rand_r(&seed) % parser->count];
            int dice = rand_r(&seed) % 100;
            if (dice < 5)
                text_add_bytes(&input, &(char){(char)rand_r(&seed)}, 1);
            for (int times = dice == 5 ? rand_r(&seed) % 5000 : 1; times > 0; times--)
                text_add(&input, piece);
        }
        const char *broken = parser->broken_property(input.data, input.length);
        if (broken)
            ck_abort_msg("\"%s\" is broken by input %d: %.200s", broken, i, input.data);
    }
}
