#include "shim/requests/reporting.h"

#include "shim/base/clock.h"
#include "shim/base/pages.h"
#include "shim/card/gate.h"
#include "shim/card/history.h"
#include "shim/history/history.h"
#include "shim/report/explain.h"
#include "shim/report/report.h"
#include "shim/requests/process.h"
#include "shim/share/job.h"

#include <string.h>
#include <time.h>

/* At exit, whoever has the lock may be waiting for one that the exiting thread will never let go.
 */
static bool lock_for_reading(struct card *card)
{
    if (!gate_is_closed_for(CLOSED_EXIT)) {
        card_lock(card);
        return true;
    }
    return mutex_lock_until(&card->lock, clock_ms() + 1000);
}

static struct card *own_cards(void)
{
    return process.state == PROCESS_ACTIVE ? cards_first() : NULL;
}

/* Copies of the cards, by ordinal. */
struct copies {
    struct report_card *cards;
    struct snapshot *snapshots; /* the same once more, as explanations take them */
    size_t count, bytes;
};

static struct card *find_card(struct card *card, CUdevice device)
{
    while (card && card->device != device)
        card = card->next;
    return card;
}

static bool make_copies(struct copies *copies, struct card *first)
{
    size_t room = 1;
    for (const struct card *card = first; card; card = card->next)
        room++;
    *copies = (struct copies){.bytes = room * (sizeof *copies->cards + sizeof *copies->snapshots)};
    copies->cards = pages_take(copies->bytes);
    copies->snapshots = copies->cards ? (struct snapshot *)(copies->cards + room) : NULL;
    return copies->cards;
}

/* False if a card stayed locked. */
static bool fill_copies(struct copies *copies, struct card *first)
{
    for (CUdevice device = 0; device < CARDS_MAX; device++) {
        struct card *card = find_card(first, device);
        if (!card)
            continue;
        if (!lock_for_reading(card))
            return false;
        struct report_card *copy = &copies->cards[copies->count];
        card_snapshot(card, &copy->snapshot);
        if (card_keeps_timeline()) {
            timeline_sample(&card->history.timeline, &copy->snapshot);
            copy->timeline = card->history.timeline;
            holders_list(&card->holdings.holders, &copy->holders);
        }
        copies->snapshots[copies->count] = copy->snapshot;
        copies->count += card->accounts.ms != 0;
        card_unlock(card);
    }
    return true;
}

enum occasion { ON_CHANGE, ON_ROUND, ON_REVIEW, ON_GIVING_UP, ON_EXIT };

static bool tell(enum occasion occasion, int status)
{
    bool exited = occasion == ON_EXIT;
    struct progress now = {.ms = clock_ms(),
                           .launched = process_has_launched(),
                           .exiting = exited,
                           .exit_status = status,
                           .given_up = occasion == ON_GIVING_UP};
    struct card *first = own_cards();
    struct copies copies;
    bool made = make_copies(&copies, first);
    bool filled = made && fill_copies(&copies, first);
    now.cards = copies.snapshots;
    now.card_count = copies.count;
    if (exited)
        explain_exit(&now);
    bool reviews = occasion == ON_REVIEW || occasion == ON_GIVING_UP;
    bool has_news = !reviews || (filled && explain_review(&now));
    if (filled && has_news && card_keeps_timeline()) {
        struct report report = {copies.cards, copies.count, job_name(), exited, status};
        if (occasion != ON_ROUND)
            report_write(&report);
        history_update(&report);
    }
    if (made)
        pages_give(copies.cards, copies.bytes);
    return filled || !made;
}

void reporting_write(void)
{
    if (card_keeps_timeline())
        tell(ON_CHANGE, 0);
}

void reporting_review(void)
{
    tell(ON_REVIEW, 0);
}

void reporting_give_up(void)
{
    tell(ON_GIVING_UP, 0);
}

char *reporting_text(void)
{
    struct card *first = own_cards();
    struct copies copies;
    if (!make_copies(&copies, first))
        return NULL;
    char *text = NULL;
    if (fill_copies(&copies, first))
        text = report_text(&(struct report){
            .cards = copies.cards, .card_count = copies.count, .job = first ? job_name() : NULL});
    pages_give(copies.cards, copies.bytes);
    return text;
}

static bool figures_have_changed(void)
{
    static struct snapshot reported[CARDS_MAX];
    bool changed = false;
    for (struct card *card = cards_first(); card; card = card->next) {
        struct snapshot now;
        const struct snapshot *then = &reported[card->device];
        card_lock(card);
        card_snapshot(card, &now);
        card_unlock(card);
        changed |= now.free != then->free || now.live != then->live || now.idle != then->idle ||
                   now.held != then->held || now.owed != then->owed ||
                   !cache_use_is_same(&now.caches, &then->caches) ||
                   memcmp(now.counters, then->counters, sizeof now.counters) != 0;
        reported[card->device] = now;
    }
    return changed;
}

void reporting_write_if_changed(void)
{
    if (report_wanted() && figures_have_changed())
        tell(ON_CHANGE, 0);
    else if (history_wanted())
        tell(ON_ROUND, 0); /* the history has its own idea of a change */
}

bool reporting_exit(int status)
{
    /* A data loader's worker has nothing to tell, unless it tried to use CUDA. */
    return (process.state != PROCESS_ACTIVE && !process.has_failed) || tell(ON_EXIT, status);
}
