/* The rules of sharing, as pure arithmetic over the other processes' records. */
#pragma once

#include "shim/share/record.h"

/* Sums stop here, so that whatever the records say, adding one more figure cannot overflow. */
#define TALLY_MAX (SIZE_MAX / 2)

struct tally_reserves {
    size_t claimed; /* held, or let go and about to be taken back */
    size_t wanted;
};

/* Sums over the processes other than one, "us". All zeroes says that we are alone. */
struct tally {
    size_t held;
    size_t let_go;
    struct tally_reserves card;
    struct tally_reserves job;

    /* Our job's charges, with none of the rises being decided, those ahead of ours, and all. */
    size_t charged;
    size_t charged_if_earlier_rise;
    size_t charged_if_all_rise;
};

/* `earlier` says that `other` has a lower slot than ours, and so wins a tie. */
void tally_add(struct tally *tally, const struct record *us, const struct record *other,
               bool earlier);

/* Whether `charge` fits in our limit beside `others`. */
bool tally_fits(const struct record *us, size_t others, size_t charge);

/*
 * How much of `us->wanted` we may hold on a card of `total` bytes, given that `claimed` is ours
 * already: our fair part, as far as the others have left room for it.
 */
size_t tally_grant(const struct tally *tally, const struct record *us, size_t total,
                   size_t claimed);
