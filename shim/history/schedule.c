#include "shim/history/schedule.h"

#include "shim/base/size.h"

enum {
    /* Figures wait for a quarter of the process's age, within these. A thousand ranks that run for
     * a week should not keep a file server busy. */
    SHORTEST_GAP_MS = 2000,
    LONGEST_GAP_MS = 5 * 60 * 1000,
    HEARTBEAT_MS = 60 * 60 * 1000, /* which tells a process that runs from one that was killed */
    URGENT_WAIT_MS = 250,
    EXIT_WAIT_MS = 1000,
};

uint64_t schedule_due(const struct schedule *schedule)
{
    if (schedule->news >= NEWS_URGENT)
        return 0;
    if (schedule->news == NEWS_NONE)
        return schedule->write_ms + HEARTBEAT_MS;
    uint64_t age = schedule->write_ms - schedule->started_ms;
    return schedule->write_ms + min(max(age / 4, SHORTEST_GAP_MS), LONGEST_GAP_MS);
}

uint64_t schedule_deadline(const struct schedule *schedule, enum news news, uint64_t now_ms)
{
    /* A write that hangs uses up the job's patience once, and not for each thing behind it. */
    uint64_t from = schedule->writing ? schedule->write_ms : now_ms;
    if (news == NEWS_EXIT)
        return from + EXIT_WAIT_MS;
    return news == NEWS_URGENT && !schedule->slow ? from + URGENT_WAIT_MS : 0;
}

void schedule_begin(struct schedule *schedule, uint64_t now_ms)
{
    schedule->news = NEWS_NONE;
    schedule->write_ms = now_ms;
    schedule->writing = true;
}

void schedule_end(struct schedule *schedule, bool written, uint64_t now_ms)
{
    schedule->writing = false;
    schedule->slow = now_ms - schedule->write_ms > URGENT_WAIT_MS;
    if (!written && schedule->news == NEWS_NONE)
        schedule->news = NEWS_FIGURES;
}
