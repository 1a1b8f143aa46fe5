#include "shim/requests/wait.h"

#include "shim/base/clock.h"
#include "shim/base/log.h"
#include "shim/card/accounts.h"
#include "shim/card/activity.h"
#include "shim/card/balance.h"
#include "shim/card/context.h"
#include "shim/card/history.h"
#include "shim/report/diagnosis.h"
#include "shim/requests/finish.h"
#include "shim/requests/reporting.h"
#include "shim/requests/thread.h"
#include "shim/rules/deadlock.h"

#include <stdlib.h>

enum {
    LOOK_US = 100 * 1000, /* at the card, and for a signal */
    CONFER_MS = 1000,     /* with the other processes that wait */
    /* Neighbours' reserves can hide the room that is waited for. But each try costs them those for
     * a moment, so tries grow rare. */
    FIRST_PAUSE_MS = 1000,
    LONGEST_PAUSE_MS = 10000,
    /* The calls that follow from one that has given up are not to wait in their turn. TensorFlow
     * goes on asking for 10 s. After Ctrl-C, a notebook's cell may soon be run again. */
    REST_MS = 15000,
    REST_AFTER_SIGNAL_MS = 2000,
};

struct card *wait_card(CUdevice device)
{
    if (device != DEVICE_CURRENT)
        return card_of(device);
    struct context *context = context_current();
    return context ? context->card : NULL;
}

/* What would be free for this process without the shim. Needs the card locked and measured. */
static size_t spare(const struct card *card)
{
    return card_available(card) + card->reserve.held + card_usage(card).idle;
}

struct survey {
    struct snapshot card;
    struct neighbours neighbours;
    bool measured; /* false while the process has no context on the card */
    size_t spare;
    size_t others; /* what they hold */
    size_t own;
};

static void take_survey(struct survey *survey, struct card *card)
{
    card_lock(card);
    survey->measured = card_measure(card);
    survey->spare = survey->measured ? spare(card) : 0;
    card_snapshot(card, &survey->card);
    card_unlock(card);
    if (!survey->measured)
        survey->card.total = survey->card.free = 0;
    survey->neighbours = nvml_neighbours(&survey->card);
    survey->others = diagnosis_held_by_others(&survey->card, &survey->neighbours);
    /* With neither a context nor NVML, only the others can be what is in the way. */
    if (!survey->measured && !survey->neighbours.total)
        survey->others = card->total;
    survey->own = minus(survey->card.total, survey->card.free + survey->others);
}

static bool is_resting(struct card *card)
{
    card_lock(card);
    bool resting = clock_ms() < card->waits.resumes_ms;
    card_unlock(card);
    return resting;
}

static void begin(struct waiting *wait, const struct lack *lack, const struct survey *survey)
{
    struct card *card = lack->card;
    *wait = (struct waiting){.card = card,
                             .call = lack->call,
                             .since_ms = clock_ms(),
                             .pause_ms = FIRST_PAUSE_MS,
                             .watch = interrupt_watch_begin()};
    waits_in_process++;
    card_lock(card);
    bool first = card->waits.count++ == 0;
    if (first) {
        card_event(card, EVENT_WAIT, lack->call, lack->asked);
        card->board.notice.waiting_ms = wait->since_ms;
        card->board.notice.asked = lack->asked;
        board_post(&card->board);
    }
    card_unlock(card);
    if (first && log_enabled(LOG_LEVEL_WARN)) {
        struct text text = TEXT_ON_STACK(LOG_MESSAGE_MAX);
        message_wait_begins(&text, lack->call, lack->asked, settings()->wait_ms, &survey->card,
                            &survey->neighbours);
        log_write("%s", text.data);
    }
}

static bool another_waits(const struct notices *notices, uint64_t id)
{
    for (size_t i = 0; i < notices->count; i++)
        if (notices->list[i].waiting_ms && notices->list[i].id != id)
            return true;
    return false;
}

/* Tells the others that wait how this process stands, and says whether it is the one to give way.
 * The verdict comes from what each had said before, which is all that the others can know. */
static bool confer(struct waiting *wait, size_t target)
{
    struct card *card = wait->card;
    card_lock(card);
    uint64_t id = card->board.notice.id;
    card_unlock(card);
    struct notices notices;
    bool alone = board_read(&card->board, &notices) != 0 || !another_waits(&notices, id);
    struct survey survey = {0};
    if (!alone)
        take_survey(&survey, card);

    size_t not_waiting = minus(survey.others, deadlock_waiters_hold(&notices, id));
    size_t lacks = alone ? 0 : minus(target, survey.spare + not_waiting);
    const struct notice *victim = lacks ? deadlock_victim(&notices) : NULL;
    bool gives_way = victim && victim->id == id;
    for (size_t i = 0; gives_way && i < notices.count; i++)
        if (notices.list[i].waiting_ms && notices.list[i].holds && notices.list[i].id != id)
            wait->rival = notices.list[i];
    free(notices.list);

    card_lock(card);
    card->board.notice.holds = survey.own;
    card->board.notice.lacks = lacks;
    board_post(&card->board);
    card_unlock(card);
    return gives_way;
}

/* Why the wait is over; or WAIT_GOES_ON. */
static enum wait_end end_of(const struct waiting *wait)
{
    if (interrupt_came(wait->watch) || gate_is_closed_for(CLOSED_EXIT))
        return WAIT_INTERRUPTED;
    /* One thread's giving up is the whole process's. */
    if (clock_ms() >= wait->since_ms + settings()->wait_ms || is_resting(wait->card))
        return WAIT_TIMED_OUT;
    return WAIT_GOES_ON;
}

static bool has_reached(struct card *card, size_t target)
{
    card_lock(card);
    bool reached = card_measure(card) && spare(card) >= target;
    card_unlock(card);
    return reached;
}

/* Until there is `target` to spare, or it is time to try anyway. */
static enum wait_end sleep_until(struct waiting *wait, size_t target)
{
    uint64_t try_ms = clock_ms() + wait->pause_ms;
    uint64_t confer_ms = clock_ms() + CONFER_MS / 2;
    enum wait_end end;
    while ((end = end_of(wait)) == WAIT_GOES_ON && clock_ms() < try_ms) {
        clock_pause(LOOK_US);
        if (has_reached(wait->card, target))
            break;
        if (clock_ms() < confer_ms)
            continue;
        confer_ms = clock_ms() + CONFER_MS;
        /* The others' reserves may yet be enough, so it has one more try first. */
        bool was_doomed = wait->doomed;
        wait->doomed = confer(wait, target);
        if (wait->doomed)
            return was_doomed ? WAIT_DEADLOCKED : WAIT_GOES_ON;
    }
    return end;
}

/* A neighbour may have left since the call failed. So it has another try for as long as what they
 * hold is seen to fall. */
static bool is_worth_another_try(struct waiting *wait, size_t others)
{
    bool fell = !wait->too_little || others + 1 < wait->too_little;
    wait->too_little = others + 1;
    return fell;
}

static void start_afresh(struct room *room, struct card *card)
{
    uint64_t cards = room->open | card_bit(card);
    room_close(room, KEEP_AS_IS);
    room->tried = 0;
    request_finish_on(cards);
}

bool wait_for_room(struct waiting *wait, struct room *room, const struct lack *lack)
{
    struct card *card = wait->card ? wait->card : lack->card;
    if (!settings()->wait_ms || !card || card->spills)
        return false;
    wait->end = wait->card ? end_of(wait) : is_resting(card) ? WAIT_TIMED_OUT : WAIT_GOES_ON;
    if (wait->end != WAIT_GOES_ON)
        return false;

    struct survey survey;
    take_survey(&survey, card);
    size_t shortfall = max(lack->shortfall, BUDGET_GRAIN);
    if (survey.others < shortfall) {
        wait->end = is_worth_another_try(wait, survey.others) ? WAIT_GOES_ON : WAIT_HOPELESS;
        if (wait->end == WAIT_GOES_ON)
            start_afresh(room, card);
        return wait->end == WAIT_GOES_ON;
    }

    if (!wait->card)
        begin(wait, lack, &survey);
    wait->too_little = 0;
    start_afresh(room, card);
    reporting_write();
    wait->end = sleep_until(wait, survey.spare + shortfall);
    /* With no context the card cannot be watched, only tried. */
    if (survey.measured)
        wait->pause_ms = min(2 * wait->pause_ms, LONGEST_PAUSE_MS);
    return wait->end == WAIT_GOES_ON;
}

void wait_finish(struct waiting *wait, bool succeeded)
{
    struct card *card = wait->card;
    if (!card)
        return;
    uint64_t now = clock_ms();
    bool gave_up = !succeeded && wait->end != WAIT_GOES_ON && wait->end != WAIT_HOPELESS;
    card_lock(card);
    struct notice *notice = &card->board.notice;
    uint64_t waited_ms = now - notice->waiting_ms;
    bool first_to_give_up = gave_up && now >= card->waits.resumes_ms;
    if (first_to_give_up)
        card->waits.resumes_ms =
            now + (wait->end == WAIT_INTERRUPTED ? REST_AFTER_SIGNAL_MS : REST_MS);
    bool last = --card->waits.count == 0;
    if (last) {
        card->history.counters[COUNTER_WAITED_MS] += waited_ms;
        notice->waiting_ms = notice->asked = notice->holds = notice->lacks = 0;
        board_post(&card->board);
    }
    card_unlock(card);
    waits_in_process--;
    interrupt_watch_end();

    if ((gave_up ? first_to_give_up : last) && log_enabled(LOG_LEVEL_WARN)) {
        struct text text = TEXT_ON_STACK(LOG_MESSAGE_MAX);
        message_wait_ends(&text, wait->call, card->device, waited_ms,
                          succeeded ? WAIT_GOES_ON
                          : gave_up ? wait->end
                                    : WAIT_HOPELESS,
                          &wait->rival);
        log_write("%s", text.data);
    }
    *wait = (struct waiting){0};
}
