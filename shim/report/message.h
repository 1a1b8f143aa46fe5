/*
 * The wording of explanations. Pure. Each has a first line that says what failed and why, indented
 * lines of figures, and a last line that says what to do. docs/troubleshooting.md quotes them.
 */
#pragma once

#include "shim/report/diagnosis.h"

enum { MESSAGE_MAX = 2048 }; /* room for two long paths */

struct explanation {
    uint64_t ms;
    const char *call; /* NULL for a refusal */
    int status;
    int ordinal;
    struct uuid_text uuid; /* of that card */
    enum cause cause;
    enum reason reason;
    bool memory;
    bool curable; /* see struct diagnosis */
    struct remedy remedy;
    uint64_t count;
    bool provisional; /* the job may yet recover, so it has not been printed */
    char message[MESSAGE_MAX];
};

void message_of_failure(struct explanation *explanation, const struct facts *facts);
