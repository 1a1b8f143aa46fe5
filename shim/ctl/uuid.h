#pragma once

/* Reads the 32 hex digits that name a card in files' names and in requests. Returns what follows
 * them, or NULL if `text` does not begin so. */
const char *uuid_parse(const char *text, unsigned char *uuid);
