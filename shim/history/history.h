/*
 * The record that CUHEADROOM_HISTORY has each process leave; see docs/history.md.
 *
 * The job's threads never touch the directory. They hand their figures to a thread that does
 * nothing else, and schedule.h says when it writes them and how long they wait for that.
 */
#pragma once

#include "shim/base/settings.h"
#include "shim/report/report.h"

static inline bool history_wanted(void)
{
    return settings()->history[0] != '\0';
}

/*
 * Brings the record up to date. It begins with the first card or failure, and ends with the exit.
 * Trouble gets one message. A forked child gets a record of its own.
 *
 * Any thread may call it, with no lock held. It preserves errno, and at exit uses no malloc.
 */
void history_update(const struct report *report);
