/*
 * What one user's processes on one card agree on: a job's limit, and the card's reserves.
 *
 * A process joins each card that it uses and publishes a few figures. They count for exactly as
 * long as it lives, however it ends. No call fails, allocates, changes errno or is a cancellation
 * point, and none waits for another process. Where the state can never be used, each call answers
 * as if this process were alone; a process with a limit is told so once, at log_flush(). While it
 * is only out of reach, the others count as they were last seen, and no charge rises.
 *
 * Calls that read or change the state cost a few system calls, so they are for slow paths. The
 * caller serialises the calls on one share.
 */
#pragma once

#include "shim/share/ledger.h"
#include "shim/share/tally.h"

#include <stdbool.h>
#include <stddef.h>

/* How long a request waits for a rival's to be withdrawn, or for a shortage to pass. */
#define SHARE_PATIENCE_MS 200
/* A running rival decides within microseconds; this leaves it the processor to do so. */
#define SHARE_PAUSE_US 500

struct share_terms {
    const char *state; /* the setting CUHEADROOM_STATE; NULL or empty for the default */
    const char *job;   /* from job_name() */
    unsigned char uuid[RECORD_UUID_BYTES];
    size_t total; /* the card's real size */
    size_t limit; /* for the whole job on this card; 0 for none */
};

/* Facts about this process on this card. Each is in bytes, but for `rescued`. */
struct share_figures {
    size_t charge; /* all that counts against the limit, `held` and `let_go` included */
    size_t held;   /* the reserve that is really allocated */
    size_t let_go; /* reserve released for a handle or a retry in flight, which others leave free */
    size_t live;   /* the rest is only shown, by `cuheadroom ps` */
    size_t pool;
    size_t rescued;
};

/* Sums over the user's *other* processes on this card. They saturate at SIZE_MAX / 2. */
struct share_view {
    size_t charged; /* those of this job only: the job has `limit - charged` for this process */
    size_t held;
    size_t let_go;
    size_t job_reserves; /* what those of this job hold or have let go */
};

/* Embed it, and leave the fields to this module. All zeroes is a share that has not joined. */
struct share {
    struct ledger ledger;
    struct record record; /* this process's */
    struct tally others;  /* as they were last read */
    struct watch {
        int64_t changed_ns; /* the file's time at the last look, or 0 */
        int price;          /* of reading it all */
        int credit;         /* beyond that price */
        bool has_excess;    /* share_hold() has asked for some of the reserve back */
    } watch;
    size_t total;
    size_t grant_at_view; /* what share_hold() would have answered at the last share_view() */
    bool viewed;          /* since the last share_hold() */
    bool joined;
    bool waiting; /* the last share_charge() said to call again */
    bool unsent;  /* the file does not have `record` yet */
};

void share_join(struct share *share, const struct share_terms *terms);

/* Gives everything back. The share may join again. */
void share_leave(struct share *share);

/* In a forked child: drops the copy. The parent's figures neither vanish nor outlive the parent. */
void share_forget(struct share *share);

/* Call it after measuring the driver's free: memory that was let go is then never seen as spare. */
struct share_view share_view(struct share *share);

enum share_answer { SHARE_REFUSED, SHARE_GRANTED, SHARE_CONTESTED };

/*
 * Raises this process's charge to `charge` if the job's sum then stays within the limit. Call it
 * before allocating. With no limit, or no rise, it is granted and costs nothing.
 *
 * Only with `may_wait` can the answer be that a rival is asking in the same instant, or that the
 * state is out of reach. The request then stands: pause and call again, the last time without
 * `may_wait`.
 */
enum share_answer share_charge(struct share *share, size_t charge, bool may_wait);

/*
 * Asks to hold a reserve of `want` bytes and returns how much of it this process may hold.
 *
 * One user's reserves total at most an eighth of the card, and one job's at most an eighth of its
 * limit, or `want` if that is more. When they want more than that, each has a proportional part.
 * The answer can thus be less than what is held: release the difference, which is how a late-comer
 * gets its part. It counts as `held` until share_publish() says what really is.
 */
size_t share_hold(struct share *share, size_t want);

/*
 * States the facts, whatever the limit: this lowers a charge after a free or a failed allocation,
 * and forces one up for a context or a handle. Publish `let_go` before releasing the memory. It
 * costs nothing when no figure has changed.
 */
void share_publish(struct share *share, const struct share_figures *figures);

/*
 * An idle process calls this once in each round. It puts this process's record back if that is
 * lost, and says whether to look at the others again: whether share_hold() might answer differently
 * for `want`, or, if the process `lacks` some of its reserve, whether one might have left.
 *
 * It costs one system call while nothing changes. The more processes there are, the more seldom it
 * says yes, so that the looking costs the same however many they are.
 */
bool share_watch(struct share *share, size_t want, bool lacks);
