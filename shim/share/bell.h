/* How a process that lacks memory asks the others on its card, whoever's they are, to let go of
 * their reserves. This is version 1 of that protocol:
 *
 *     STATE/cuheadroom.bell-v1-UUID       one file for each card, which all may read
 *
 * Nobody writes to the file. A process says that it holds memory, or that it is asking, by a shared
 * lock on one byte, and an asker wakes the holders through a futex on the file's first word. A
 * holder takes its lock and then looks for askers, and an asker does the reverse, so at least one
 * sees the other. Nothing is trusted: all that a stranger can do, by any means, is pass for an
 * asker or for a holder that does not answer.
 *
 * No call fails, allocates, changes errno or is a cancellation point. Where there can be no file,
 * each answers as if the process were alone. The caller serialises all but the last two. */
#pragma once

#include "shim/rules/reach.h"
#include "shim/share/lock.h"
#include "shim/share/record.h"

#include <limits.h>

#define BELL_PREFIX "cuheadroom.bell-v1-"

enum stance {
    STANCE_EMPTY,
    STANCE_SETTLED,  /* it may hold a reserve or idle blocks */
    STANCE_STARTING, /* the same, and it may be about to make its first handle */
};

struct bell {
    char path[PATH_MAX];
    off_t id;           /* which byte of each range is this process's */
    void *_Atomic word; /* the futex */
    _Atomic ino_t inode;
    enum stance stance;
    struct pin holding;
    struct asking {
        unsigned count;
        struct pin pin;
    } asking[REACH_COUNT];
};

/* Touches nothing. `state` is the setting CUHEADROOM_STATE. */
void bell_init(struct bell *bell, const char *state, const unsigned char *uuid);

/* Takes that stance, and says whether a process in it is being asked to let go. */
bool bell_stand(struct bell *bell, enum stance stance);

/* Says that the process holds nothing any more. */
void bell_withdraw(struct bell *bell);

/* Between these, those within reach let go and take nothing back. They nest. */
void bell_begin_asking(struct bell *bell, enum reach reach);
void bell_end_asking(struct bell *bell, enum reach reach);

/* In a forked child: what the process has said stays the parent's word. */
void bell_forget(struct bell *bell);

/* Wakes the holders, and says whether any within reach has yet to let go. A holder can miss one
 * ring, so ring until this is false. */
bool bell_ring(const struct bell *bell, enum reach reach);

/* Sleeps until it is worth taking one's stance again. */
void bell_listen(const struct bell *bell);
