/* Advice must not go round in a circle. A larger reserve is for a job that takes what it is
 * offered. A job that needs the memory is told CUHEADROOM_LEND=all, which settles the matter in one
 * step: if a library fails after that, the job has borrowed, and is never sent back to a larger
 * reserve. */
#include "shim/report/remedy.h"

#include "shim/base/text.h"
#include "shim/rules/budget.h"

#include <string.h>

#define LIBRARY_NEED_MAX (800 * MiB)

/* A suggested reserve is a multiple of this, so that it is easy to type. */
#define RESERVE_STEP (64 * MiB)

enum {
    SMALL_CARD_PARTS = 4, /* on a small card, a library is taken to need no more than this part */
    NEVER_LENT_PARTS = 4, /* a job that asks twice can borrow all but this part of the reserve */
    SCRAPS_PARTS = 16,    /* a loan of less than this part was for scraps, which any job is given */
};

static void assign(struct remedy *remedy, const char *variable, const char *value)
{
    struct assignment *assignment = &remedy->settings[remedy->count++];
    assignment->variable = variable;
    struct text text = text_over(assignment->value, sizeof assignment->value);
    text_add(&text, value);
}

struct remedy remedy_of(const char *variable, const char *value)
{
    struct remedy remedy = {0};
    assign(&remedy, variable, value);
    return remedy;
}

struct remedy remedy_after_trial(struct remedy remedy)
{
    if (remedy.count && strstr(remedy.settings[0].variable, SETTINGS_PREFIX))
        assign(&remedy, "CUHEADROOM_OBSERVE", "0");
    return remedy;
}

uint64_t remedy_library_need(uint64_t total)
{
    return min(LIBRARY_NEED_MAX, total / SMALL_CARD_PARTS);
}

/* What the reserve would keep from the allocation under that limit. */
static uint64_t kept_under(const struct failure *failure, uint64_t limit)
{
    const struct snapshot *card = &failure->card;
    if (!failure->refused || card->lend == LEND_ALL)
        return 0;
    uint64_t usual = budget_default_reserve(limit);
    uint64_t asked = size_resolve(card->reserve_setting, limit, usual);
    return min(asked <= limit / 2 ? asked : usual, limit / 2);
}

uint64_t remedy_limit_needed(const struct failure *failure)
{
    const struct snapshot *card = &failure->card;
    uint64_t bytes = whole_grains(failure->allocation_bytes + BUDGET_GRAIN - 1);
    uint64_t need = minus(card->limit_used, card->held) + bytes;

    /* The reserve grows with the limit, but at most half as fast. */
    uint64_t limit = size_round_up(need);
    while (limit < need + kept_under(failure, limit))
        limit = size_round_up(need + kept_under(failure, limit));
    uint64_t kept = kept_under(failure, limit);
    return kept && bytes + kept > card->free + card->held ? 0 : limit;
}

struct remedy remedy_for_withheld(const struct snapshot *card)
{
    const struct refusal *refusal = &card->refusals.latest;
    if (refusal->bytes <= refusal->offer + refusal->kept)
        return remedy_of("CUHEADROOM_LEND", "all");

    /* What later requests will need is not known, so each bound is lifted altogether. */
    uint64_t room = card->free + card->held;
    struct remedy remedy = card->limit && refusal->bytes <= room
                               ? remedy_of("CUHEADROOM_LIMIT", "100%")
                               : remedy_of("CUHEADROOM_ARENA", "0");
    if (card->lend != LEND_ALL && card->size)
        assign(&remedy, "CUHEADROOM_LEND", "all");
    return remedy;
}

static bool has_borrowed(const struct snapshot *card)
{
    return card->lent > card->size / SCRAPS_PARTS;
}

bool remedy_has_done_without(const struct snapshot *card)
{
    const struct refusal *refusal = &card->refusals.latest;
    return refusal->bytes && refusal->bytes <= 2 * card->total;
}

/* Whether the job would have taken less had it been offered less. */
static bool adapts(const struct snapshot *card)
{
    if (remedy_has_done_without(card))
        return true;
    if (!has_borrowed(card))
        return card->has_queried || card->retries;
    return card->lent_by_default && card->has_queried;
}

/* Enough for the libraries and for what failed, `times` over, and at least twice what was too
 * little. No remedy if the setting does not allow that much, or if it would change nothing: a
 * reserve is never more than half of what the job found free. */
static struct remedy larger_reserve(const struct failure *failure, uint64_t times)
{
    const struct snapshot *card = &failure->card;
    uint64_t whole = card->limit ? min(card->limit, card->total) : card->total;
    uint64_t allowed = whole / 2 / RESERVE_STEP * RESERVE_STEP;
    uint64_t known = snapshot_usage(card).libraries + min(failure->allocation_bytes, whole);
    uint64_t tried = max(card->size, card->wanted);
    uint64_t enough = max(times * (known + LIBRARY_NEED_MAX), 2 * tried);
    uint64_t reserve = min((enough + RESERVE_STEP - 1) / RESERVE_STEP * RESERVE_STEP, allowed);
    uint64_t in_force = min(reserve, minus(card->total, card->taken) / 2);
    if (in_force <= tried || reserve < known || (times > 1 && in_force < enough))
        return (struct remedy){0};
    struct remedy remedy = remedy_of("CUHEADROOM_RESERVE", size_spell(size_of_bytes(reserve)).text);
    remedy.reserve = reserve;
    return remedy;
}

/* The job could do without what it borrowed, and would borrow most of a larger reserve too. */
static struct remedy for_borrower(const struct failure *failure)
{
    struct remedy remedy = larger_reserve(failure, NEVER_LENT_PARTS);
    if (!remedy.count) {
        remedy = larger_reserve(failure, 1);
        assign(&remedy, "CUHEADROOM_LEND", "never");
    } else if (failure->card.lend == LEND_ALL) {
        assign(&remedy, "CUHEADROOM_LEND", "retry");
    }
    return remedy;
}

struct remedy remedy_for_library(const struct failure *failure)
{
    const struct snapshot *card = &failure->card;
    if (card->lent_unasked && card->lent_by_default && failure->allocation_bytes <= card->size)
        return remedy_of("CUHEADROOM_LEND", "retry");
    if (has_borrowed(card) && remedy_has_done_without(card))
        return for_borrower(failure);
    return adapts(card) ? larger_reserve(failure, 1) : (struct remedy){0};
}

struct remedy remedy_beside_neighbours(const struct failure *failure, uint64_t others)
{
    const struct snapshot *card = &failure->card;
    /* No reserve keeps anything from those who were there before the budget started. */
    bool came_later = card->shown_total && others > card->taken;
    if (came_later && !has_borrowed(card))
        return larger_reserve(failure, 1);
    return card->live > card->size ? remedy_for_library(failure) : (struct remedy){0};
}
