/* When a record is written, and how long the job waits for that. Pure. Times are clock_ms(). */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* What a record has that its file has not. */
enum news {
    NEWS_NONE,
    NEWS_FIGURES, /* such as a higher peak */
    NEWS_URGENT,  /* the first card, or a failure: the process may be killed, or abort, at once */
    NEWS_EXIT,
};

struct schedule {
    enum news news;
    uint64_t started_ms;
    uint64_t write_ms; /* when the latest write began */
    bool writing;
    bool slow; /* the latest write that ended took longer than the job would wait */
};

/* When the next write should begin. */
uint64_t schedule_due(const struct schedule *schedule);

/* Until when the job waits for `news` to be written. */
uint64_t schedule_deadline(const struct schedule *schedule, enum news news, uint64_t now_ms);

void schedule_begin(struct schedule *schedule, uint64_t now_ms);
void schedule_end(struct schedule *schedule, bool written, uint64_t now_ms);
