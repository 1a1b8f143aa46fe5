#include "shim/report/message_wait.h"

#include "shim/base/duration.h"
#include "shim/base/size.h"
#include "shim/report/draft.h"

#include <inttypes.h>

static void add_holders(struct text *text, const struct neighbours *neighbours)
{
    if (!neighbours->count)
        return;
    text_format(text, LINE "Other processes hold %s of its %s:", SIZE(neighbours->bytes),
                SIZE(neighbours->total));
    draft_list_neighbours(text, neighbours);
}

void message_wait_begins(struct text *text, const char *call, uint64_t asked, uint64_t patience_ms,
                         const struct snapshot *card, const struct neighbours *neighbours)
{
    text_format(text, "%s is waiting up to %s for %s on ", call, duration_spell(patience_ms).text,
                asked ? SIZE(asked) : "room");
    draft_name_card(text, card);
    if (card->total || neighbours->total)
        text_format(text, ", which has %s free", SIZE(card->total ? card->free : neighbours->free));
    text_add(text, ".");
    add_holders(text, neighbours);
}

void message_wait_ends(struct text *text, const char *call, int ordinal, uint64_t waited_ms,
                       enum wait_end end, const struct notice *rival)
{
    text_format(text, "%s %s on GPU %d after %s", call,
                end == WAIT_GOES_ON ? "goes on, having found room" : "has stopped waiting for room",
                ordinal, duration_format(waited_ms).text);
    switch (end) {
    case WAIT_GOES_ON:
        text_add(text, ".");
        break;
    case WAIT_TIMED_OUT:
        text_add(text, ": the time is up.");
        break;
    case WAIT_INTERRUPTED:
        text_add(text, ": the job was told to stop.");
        break;
    case WAIT_HOPELESS:
        text_add(text, ": other processes are no longer what is in its way.");
        break;
    case WAIT_DEADLOCKED:
        text_format(text, ": it and pid %" PRIu64 " (", rival->pid);
        text_add_printable(text, rival->command);
        text_add(text, ") were each waiting for the other's memory." LINE
                       "This one fails so that the other can go on. Start both with "
                       "`cuheadroom run --need` to have them take turns.");
        break;
    }
}

void message_wait_to_start(struct text *text, const struct queueing *queueing,
                           const struct snapshot *card, const struct neighbours *neighbours)
{
    if (queueing->patience_ms)
        text_format(text, "the job is waiting up to %s to start",
                    duration_spell(queueing->patience_ms).text);
    else if (queueing->waited_ms)
        text_format(text, "after %s the job still cannot start",
                    duration_format(queueing->waited_ms).text);
    else
        text_add(text, "the job cannot start");
    text_format(text, ". It needs %s on ", SIZE(queueing->need));
    draft_name_card(text, card);
    if (queueing->ahead)
        text_format(text, ", where %zu of your jobs came first.", queueing->ahead);
    else
        text_format(text, ", where %s is free and not claimed.", SIZE(queueing->room));
    add_holders(text, neighbours);
    if (!queueing->patience_ms && !queueing->waited_ms)
        text_add(text, LINE "To wait for room, set CUHEADROOM_WAIT=1h, or another duration.");
}
