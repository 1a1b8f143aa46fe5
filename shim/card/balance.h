/* Bringing what the shim holds on a card into line with its budget. Every change ends here. */
#pragma once

#include "shim/card/card.h"

/* For `keep`: as much as is held now. */
#define KEEP_AS_IS SIZE_MAX

/* Measures the card, decides whether idle blocks are kept, refills or sheds the reserve, and
 * publishes the figures. Where the budget leaves a choice, it holds `keep` bytes. Call these two
 * with no lock held. */
void card_rebalance(struct card *card, size_t keep);
void cards_rebalance(void);

/* The job has just taken or freed memory. On a roomy card that changes nothing but the figures,
 * which this updates without a system call. If it is false, rebalance. Needs the card locked. */
bool card_stays_balanced(struct card *card, size_t taken, size_t freed);

/* Whether this is a card on which the reserve is really allocated. Needs the card locked. */
bool card_has_reserve(const struct card *card);

/* For each round of the background thread: whether it is time to look at the neighbours. However
 * many they are, this and the looks that it allows cost the same. Needs the card locked. */
bool card_watch(struct card *card);

/* Such a look: whether one's leaving or coming could change what is held. Needs the card locked. */
bool card_is_unbalanced(struct card *card);
