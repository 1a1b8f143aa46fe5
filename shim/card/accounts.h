/* Measuring a card, and counting whose its memory is. A limit makes the card a smaller one here, so
 * that the budget need not know of it. All of these need the card locked. */
#pragma once

#include "shim/card/card.h"
#include "shim/rules/plan.h"

/* Managed memory is in use: the driver may have more to give than it shows. */
extern atomic_bool accounts_have_managed;

/* Where this process's memory on the card is, in bytes. */
struct card_usage {
    size_t live;      /* the job's */
    size_t deferred;  /* the part of that which it has freed, and the device may still use */
    size_t idle;      /* the pool's, that could be given back */
    size_t slab_free; /* the arena's, that could not: the budget counts it as live */
    size_t library[LIBRARY_COUNT];
    size_t libraries;
    size_t all;     /* the parts above, and what is held or on its way back to the driver */
    size_t charged; /* against a limit: about that, and an estimate for each context */
};

struct card_usage card_usage(const struct card *card);

/* Asks the driver what is free and the user's other processes what they have, and updates the
 * budget if there is one. False, and the old figures stay, if the card has no context to ask in or
 * the driver fails, as after a sticky error. */
bool card_measure(struct card *card);

/* The same, for a caller that knows one of the card's contexts to be current. */
bool card_measure_here(struct card *card);

/* The same before a request. If the card is roomy, the other processes are not asked. */
bool card_measure_for(struct card *card, size_t bytes);

/* Like card_measure(), but the other processes count as they were last seen. */
void card_measure_alone(struct card *card);

/* Whether the job could take `bytes` more and leave so much that nothing would depend on what the
 * other processes are doing. */
bool card_is_roomy(const struct card *card, size_t bytes);

/* Updates the budget from the figures at hand. */
void card_recount(struct card *card);

/* Starts the budget, if there is none, from a measurement just made. */
void card_start(struct card *card);

/* The same for a query of the job's; and for a request, which also shows who uses the card. */
void card_start_for(struct card *card, const struct treatment *caller);
void card_meet(struct card *card, enum caller caller, const struct treatment *treatment);

/* What this process could take now: the driver's free, as far as the limit and others allow. */
size_t card_available(const struct card *card);

/* What nobody uses of the job's limit. */
size_t card_free_under_limit(const struct card *card);

/* Whether the reserve may grow now, but for the job's own requests in flight. */
bool card_may_hold(const struct card *card);

/* What a plan is made from. Without `measured`, it has no budget. */
struct figures card_figures(const struct card *card, bool measured);

/* The card's place in the user's shared state, which it takes at first use. */
struct share *card_share(struct card *card);

/* What this process tells the others that it uses of the limit, were it to take `bytes` more. */
size_t card_charge_with(const struct card *card, size_t bytes);

/* Claims `bytes` more under the job's limit: see share_charge(). Once that is granted, the memory
 * can be recorded as a holding. */
enum share_answer card_charge(struct card *card, size_t bytes, bool may_wait);
