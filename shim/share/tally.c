#include "shim/share/tally.h"

#include <sys/param.h>

/* Reserves total at most this part of a card or limit: what one process holds of a small card. */
enum { RESERVES_PART = 8 };

static void add(size_t *sum, uint64_t figure)
{
    *sum += MIN(figure, TALLY_MAX - *sum);
}

static void add_reserves(struct tally_reserves *reserves, const struct record *other)
{
    add(&reserves->claimed, other->held);
    add(&reserves->claimed, other->let_go);
    add(&reserves->wanted, other->wanted);
}

void tally_add(struct tally *tally, const struct record *us, const struct record *other,
               bool earlier)
{
    add(&tally->held, other->held);
    add(&tally->let_go, other->let_go);
    add_reserves(&tally->card, other);
    if (other->job_hash != us->job_hash)
        return;

    uint64_t risen = MAX(other->charge, other->asked);
    add_reserves(&tally->job, other);
    add(&tally->charged, other->charge);
    add(&tally->charged_if_earlier_rise, earlier ? risen : other->charge);
    add(&tally->charged_if_all_rise, risen);
}

bool tally_fits(const struct record *us, size_t others, size_t charge)
{
    return charge <= us->limit && others <= us->limit - charge;
}

/*
 * The cap depends on our own wish alone. A neighbour's huge reserve thus licenses nobody else to
 * hold more, and the rule still holds when that neighbour has gone.
 */
static size_t grant_within(const struct tally_reserves *others, size_t wanted, size_t whole,
                           size_t claimed)
{
    size_t cap = MAX(whole / RESERVES_PART, wanted);
    size_t fair = wanted;
    if (others->wanted > cap - wanted)
        fair = (size_t)((double)wanted * (double)cap / ((double)wanted + (double)others->wanted));
    size_t room = cap - MIN(cap, others->claimed);
    return MIN(fair, MAX(room, claimed));
}

size_t tally_grant(const struct tally *tally, const struct record *us, size_t total, size_t claimed)
{
    size_t on_card = grant_within(&tally->card, us->wanted, total, claimed);
    if (!us->limit)
        return on_card;
    size_t in_job = grant_within(&tally->job, us->wanted, us->limit, claimed);
    return MIN(on_card, in_job);
}
