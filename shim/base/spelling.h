/* "Did you mean ...?" */
#pragma once

#include <stddef.h>

/* The word that `typed` is most likely a slip for, in any case of letters; NULL if none is near.
 * Near is a few letters wrong, missing, extra or swapped (RESREVE), or the word with something
 * before or after it (LOG_LEVEL, MEMORY_LIMIT). */
const char *spelling_suggest(const char *typed, const char *const *words, size_t count);
