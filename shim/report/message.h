/*
 * The wording of explanations. Pure. Each is a first line that says what failed and why, then
 * indented lines with the figures and the next step. docs/troubleshooting.md quotes them.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "shim/report/diagnosis.h"

enum { MESSAGE_MAX = 2048 }; /* room for two long paths */

struct explanation {
    uint64_t ms;
    const char *call; /* NULL for a refusal */
    int status;
    int ordinal;
    enum cause cause;
    bool has_reserve; /* the message suggests `reserve` */
    uint64_t reserve;
    uint64_t count;
    bool provisional; /* of a convolution, which may yet succeed with another algorithm */
    char message[MESSAGE_MAX];
};

void message_of_failure(struct explanation *explanation, const struct facts *facts);

/* For a job that exits with `status` at `now_ms`, after the card's last refusal. */
void message_of_refusal(struct explanation *explanation, const struct snapshot *card, int status,
                        uint64_t now_ms);
