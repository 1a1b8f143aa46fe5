/* The record of what is mapped where, with stand-ins for the references that it holds. */
#include "shim/card/card.h"
#include "shim/requests/mappings.h"
#include "tests/unit/unit.h"

#include <search.h>
#include <stdlib.h>

enum { CARDS = 8, EACH = 4000 };

static struct card *cards;
static int references[CARDS];
static unsigned comparisons;
typedef int comparison(const void *, const void *);
static comparison *real_compare;

void tracking_retain(struct tracked tracked)
{
    references[tracked.card - cards]++;
}

void tracking_drop(struct tracked tracked)
{
    references[tracked.card - cards]--;
}

static int counted_compare(const void *one, const void *other)
{
    comparisons++;
    return real_compare(one, other);
}

__typeof__(tfind) __real_tfind, __wrap_tfind;

void *__wrap_tfind(const void *key, void *const *root, comparison *compare)
{
    real_compare = compare;
    return __real_tfind(key, root, counted_compare);
}

static CUdeviceptr address(int card, int page)
{
    return (CUdeviceptr)(1 + page * CARDS + card) * 2 * MiB;
}

static void map(int card)
{
    if (!cards)
        cards = calloc(CARDS, sizeof *cards);
    for (int page = 0; page < EACH; page++)
        mappings_add((struct tracked){.card = &cards[card]}, address(card, page), 2 * MiB);
}

static unsigned comparisons_to_unmap_card_0(void)
{
    comparisons = 0;
    for (int page = 0; page < EACH; page++)
        mappings_finish(mappings_take(address(0, page), 2 * MiB), true);
    ck_assert_int_eq(references[0], 0);
    return comparisons;
}

TEST(an_unmap_does_not_look_through_what_other_cards_hold)
{
    map(0);
    unsigned alone = comparisons_to_unmap_card_0();
    for (int card = 0; card < CARDS; card++)
        map(card);
    ck_assert_uint_lt(comparisons_to_unmap_card_0(), 2 * alone);
    ck_assert_int_eq(references[1], EACH);
}

TEST(an_unmap_that_fails_keeps_every_reference_for_the_next)
{
    map(0);
    mappings_finish(mappings_take(address(0, 0), address(0, EACH)), false);
    ck_assert_int_eq(references[0], EACH);
    comparisons_to_unmap_card_0();
}
