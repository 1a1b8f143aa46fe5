/* May the shim touch the device now? One gate answers that for every kind of work.
 *
 * The gate is open, or closed for some reasons, and each kind of work names the reasons that forbid
 * it. While it closes it is draining: see drain.h. Reading it needs no lock, but an answer lasts
 * only while the card stays locked, or for the length of a visit (visit.h). */
#pragma once

#include "shim/card/card.h"

enum gate_reason {
    /* A context of the card may be ending. The other reasons hold for the whole process. */
    CLOSED_ENDING = 1 << 0,
    CLOSED_EXIT = 1 << 1,
    /* The background thread could not be started, so nobody would give idle blocks back. */
    CLOSED_UNTENDED = 1 << 2,
    /* Work of other contexts or processes may use the job's memory. A real free waits for that
     * work, so a cached block could be reused too early, and a late free stall a collective. */
    CLOSED_PEERS = 1 << 3,
    /* The shim failed to note such a context, and so can never tell when a sub-block is unused. */
    CLOSED_UNKNOWN_PEERS = 1 << 4,
    /* A wait, an allocation or a free on any thread can invalidate a stream capture. Those in
     * progress are counted in the remaining bits. */
    ONE_CAPTURE = 1 << 5,
    CLOSED_CAPTURE = ~(ONE_CAPTURE - 1),
};

enum gate_work {
    GATE_MEASURE = 0,
    GATE_PUSH = CLOSED_ENDING, /* a context that is not the thread's */
    GATE_WAIT = CLOSED_CAPTURE,
    GATE_FREE = CLOSED_CAPTURE,                /* the shim's own memory, for a call that needs it */
    GATE_TIDY = CLOSED_CAPTURE | CLOSED_PEERS, /* wait or free when no call needs it */
    GATE_KEEP_IDLE = GATE_TIDY | CLOSED_EXIT | CLOSED_UNTENDED,
    GATE_HOLD = CLOSED_CAPTURE | CLOSED_ENDING | CLOSED_EXIT,
    GATE_SUB_ALLOCATE = CLOSED_CAPTURE | CLOSED_UNKNOWN_PEERS,
};

extern atomic_int gate_reasons;

static inline bool gate_is_closed_for(enum gate_reason reason)
{
    return gate_reasons & reason;
}

static inline bool gate_allows(const struct card *card, enum gate_work work)
{
    return !(gate_reasons & work) && !(work & CLOSED_ENDING && card->gate.endings);
}

/* Around a call of the shim's own that a capture forbids, but that does it no harm. These two need
 * a card locked, so that no capture begins in between. On false, do not make the call. */
struct relaxed {
    bool needed;
    CUstreamCaptureMode mode;
};
bool gate_relax(struct relaxed *relaxed);
void gate_restore(struct relaxed *relaxed);
