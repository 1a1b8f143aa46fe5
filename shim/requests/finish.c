#include "shim/requests/finish.h"

#include "shim/base/log.h"
#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/card/history.h"
#include "shim/card/idle.h"
#include "shim/requests/background.h"
#include "shim/requests/exit.h"
#include "shim/requests/listener.h"
#include "shim/requests/reporting.h"

void request_finish(struct card *card)
{
    card_lock(card);
    struct epoch *epoch = &card->epoch;
    bool needs_thread = epoch->started && (card_has_reserve(card) || card->limit ||
                                           settings()->idle_ms || card_keeps_timeline());
    bool announce = epoch->started && !epoch->announced;
    epoch->announced = epoch->started;
    size_t reserve = epoch->budget.size;
    size_t shown_total =
        announce ? budget_shown_total(&epoch->budget, &card->history.first_caller) : 0;
    bool needs_listener = card->bell.stance != STANCE_EMPTY && !card->has_listener;
    bool wake = card->aging.unwatched || card->history.publication == UNPUBLISHED;
    card->aging.unwatched = false;
    if (card->history.publication == UNPUBLISHED)
        card->history.publication = PUBLISHING;
    card_unlock(card);

    log_flush();
    exit_watch();
    if (wake)
        background_wake();
    else if (needs_thread)
        background_start();
    if (needs_listener)
        listener_start(card);
    if (announce) {
        log_info("GPU %d: a reserve of %s; the total is shown as %s of %s", card->device,
                 size_format(reserve).text, size_format(shown_total).text,
                 size_format(card->total).text);
        reporting_write(); /* so that a job killed at once still leaves one */
    }
}

void request_finish_on(uint64_t cards)
{
    for (struct card *card = cards_first(); card; card = card->next)
        if (cards & card_bit(card))
            request_finish(card);
}
