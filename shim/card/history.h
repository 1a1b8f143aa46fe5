/* Passing a card's figures on: to the user's other processes, the report and the explanations.
 * All of these need the card locked. */
#pragma once

#include "shim/card/card.h"

/* The claim of this process's job, or 0: see shim/room/claim.h. */
extern _Atomic uint64_t claim_of_process;

/* Tells the user's other processes, and the timeline, how things stand. */
void card_publish(struct card *card);

/* The same for a change that only `cuheadroom ps` would miss. It may leave the figures UNPUBLISHED,
 * for the background thread. */
void card_publish_soon(struct card *card);

/* Counts an event and records it in the timeline. */
void card_event(struct card *card, enum event_kind kind, const char *call, size_t bytes);

/* The job's request has been met, `lent` bytes of it out of the reserve; or has been refused. Call
 * these before the budget or the loan has counted it. `code` made the request. `by_driver` is for
 * one that the budget allowed. */
void card_note_grant(struct card *card, const char *call, const void *code, const struct ask *ask,
                     size_t lent);
void card_note_refusal(struct card *card, const char *call, const struct ask *ask, bool by_driver);

void card_snapshot(const struct card *card, struct snapshot *snapshot);

/* Whether a report or a history is wanted, which are made from it. This needs no lock. */
bool card_keeps_timeline(void);
