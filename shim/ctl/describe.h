/* The settings table, and what the library would make of an environment and the file it names. */
#pragma once

#include "shim/base/config.h"

/* Prints what `cuheadroom config --json` does: see docs/command.md. With a `card`, the values are
 * that card's. */
void describe_settings(char *const *environment, const struct card_identity *card);
