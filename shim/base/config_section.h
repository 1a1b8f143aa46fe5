/* The cards or jobs that a part of the settings file is for. Pure.
 *
 *     [name A100 80GB, H100]    those whose name has all the words of one of the alternatives
 *     [size >= 40G]             also >, <, <= and =
 *     [partition debug, short]  every card of a job in one of those Slurm partitions
 *     [all]                     as before the first heading
 */
#pragma once

#include "shim/base/span.h"

#include <stdint.h>

struct card_identity {
    const char *name; /* as the driver gives them */
    uint64_t total;
};

/* All zeros is the start of the file. */
struct section {
    enum section_kind {
        SECTION_ALL,
        SECTION_NAME,
        SECTION_SIZE,
        SECTION_PARTITION,
        SECTION_INVALID
    } kind;
    struct span heading; /* without the brackets */
    struct span names;
    uint64_t least, most;
};

/* Parses a line that starts with a bracket, and has no comment. Returns NULL, or else a phrase that
 * says what is wrong, and then the section is for no card. */
const char *section_parse(struct span line, struct section *section);

static inline bool section_is_for_some(const struct section *section)
{
    return section->kind == SECTION_NAME || section->kind == SECTION_SIZE;
}

/* Whether it is for some cards, and this is one of them. */
bool section_selects(const struct section *section, const struct card_identity *card);

/* Whether it is for some partitions, and this is one of them. */
bool section_selects_partition(const struct section *section, struct span partition);
