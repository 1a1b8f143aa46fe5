/* The fifth source of room: time. With CUHEADROOM_WAIT, a call that lacks memory because of other
 * processes sleeps until they have freed some.
 *
 * It stands above the other sources, since it closes the call's room meanwhile: the neighbours get
 * their reserves back, and are asked afresh at each try. Call these with no lock held. */
#pragma once

#include "shim/base/interrupt.h"
#include "shim/report/message_wait.h"
#include "shim/room/room.h"

/* What a call is short of. */
struct lack {
    struct card *card; /* NULL if that is not known */
    const char *call;
    size_t asked;     /* 0 if the call names no size */
    size_t shortfall; /* how much the others must free; 0 likewise */
};

/* One call's. All zeroes is a call that has not waited. */
struct waiting {
    struct card *card;
    const char *call;
    uint64_t since_ms;
    uint64_t pause_ms; /* before the next try, if nothing is seen to change */
    struct interrupt_watch watch;
    enum wait_end end;
    size_t too_little; /* 1 more than what the others held, when that was last seen not to do */
    bool doomed;       /* it was found to be the one to give way, and has had one more try since */
    struct notice rival;
};

/* Call it when the other sources have failed. Says whether to try them all, and the call, again. */
bool wait_for_room(struct waiting *wait, struct room *room, const struct lack *lack);

/* Call it once the call has its outcome, if it has called the above. */
void wait_finish(struct waiting *wait, bool succeeded);

/* The card on which a call of this thread's for `device` lacked memory. */
struct card *wait_card(CUdevice device);
