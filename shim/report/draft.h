/* A message while it is written, and the phrases that several messages share. Pure. */
#pragma once

#include "shim/base/text.h"
#include "shim/report/diagnosis.h"

#define LINE "\n  "
#define SIZE(bytes) size_format(bytes).text

struct draft {
    struct text *text;
    const struct facts *facts;
    const struct diagnosis *diagnosis;
};

/* "GPU 0 (Tesla T4)" */
void draft_card(const struct draft *draft);

/* That phrase, and the lines of draft_neighbours(), for a message with no diagnosis. */
void draft_name_card(struct text *text, const struct snapshot *card);
void draft_list_neighbours(struct text *text, const struct neighbours *neighbours);

/* "CUHEADROOM_RESERVE=2G CUHEADROOM_LEND=retry" */
void draft_settings(const struct draft *draft);

/* A line for each of the card's other processes. */
void draft_neighbours(const struct draft *draft);

/* "use another card", and which, if one has room. */
void draft_other_card(const struct draft *draft);
