/* Where a card's processes, whoever's they are, put their notices. This is version 1 of that:
 *
 *     STATE/cuheadroom.notice-v1-UUID-ID    one file for each notice, which all may read
 *
 * The file has a struct notice twice, so that a write which is paused half-way has torn only one.
 * It counts while its first byte has a write lock, which only its owner can take, and which ends
 * with the process. The owner's next reader removes it after that.
 *
 * No call waits, changes errno or is a cancellation point. Functions that return int give 0 or an
 * errno value. */
#pragma once

#include "shim/rules/notice.h"
#include "shim/share/lock.h"
#include "shim/share/record.h"

#include <limits.h>

#define BOARD_PREFIX "cuheadroom.notice-v1-"

/* Bounds a reader's time and memory. No card has room for this many processes. */
enum { BOARD_NOTICES_MAX = 4096 };

/* One card's board, and this process's notice on it. The caller serialises all but board_read(). */
struct board {
    char directory[PATH_MAX];
    char prefix[sizeof BOARD_PREFIX + (size_t)2 * RECORD_UUID_BYTES + 1];
    struct pin pin;
    struct notice notice; /* change it, then post it */
};

/* Touches nothing. `state` is the setting CUHEADROOM_STATE. */
void board_init(struct board *board, const char *state, const unsigned char *uuid);

/* For a notice that speaks for another process. */
void board_name(struct board *board, uint64_t pid, const char *command);

/* A number for a notice or a claim, which no other has. Never 0. */
uint64_t board_new_id(void);

/* Shows the notice to the others; or takes it down, if it says nothing. */
int board_post(struct board *board);

/* In a forked child: the notice stays the parent's. */
void board_forget(struct board *board);

/* The notices of all living processes, this one's included. After an error some may be missing.
 * Free `notices->list` either way. */
int board_read(const struct board *board, struct notices *notices);
