/* A scratch state directory with one card in it, for the tests of shim/share. */
#pragma once

#include "shim/share/share.h"

#define STATE_CARD_FILE "v1-c0ffee00000040008000000000000000"
#define STATE_CARD_TOTAL ((size_t)24 << 30)

/* Made at the first call, and removed when the test passes. */
const char *state_root(void);

/* Root may open anything, so a test of modes calls this first, to become another user. */
void state_drop_privilege(void);

/* The user's directory and the card's file in it, neither of which need exist. */
const char *state_directory(void);
const char *state_file(void);

struct share_terms state_terms(const char *job, size_t limit);

/* Locks belong to open files, so each share in one process is as good as a process of its own. */
void state_join(struct share *share, const char *job, size_t limit);

/* Asks for a charge as the shim does: again and again, while a rival is asking too. */
bool state_charge(struct share *share, size_t charge);
