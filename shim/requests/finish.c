#include "shim/requests/finish.h"

#include "shim/base/log.h"
#include "shim/card/accounts.h"
#include "shim/card/balance.h"
#include "shim/card/idle.h"
#include "shim/report/report.h"
#include "shim/requests/background.h"
#include "shim/requests/exit.h"
#include "shim/requests/reporting.h"

void request_finish(struct card *card)
{
    card_lock(card);
    struct epoch *epoch = &card->epoch;
    bool needs_thread =
        epoch->started && (card_has_reserve(card) || card->limit || report_wanted());
    bool announce = epoch->started && !epoch->announced;
    epoch->announced = epoch->started;
    size_t reserve = epoch->budget.size;
    size_t shown_total = epoch->budget.shown_total;
    card_unlock(card);

    exit_watch();
    if (needs_thread)
        background_start();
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
