/* What the history keeps of a process, and its JSON. docs/history.md describes the format. Pure. */
#pragma once

#include "shim/base/text.h"
#include "shim/report/diagnosis.h"
#include "shim/report/report.h"

enum {
    RECORD_CARDS = 64,
    RECORD_FAILURES = 24,     /* all that are explained, and those that wait to be */
    RECORD_BYTES = 64 * 1024, /* readers refuse more */
};

/* What is settled when the record is begun. */
struct identity {
    uint64_t id;
    uint64_t started_ms; /* since 1970 */
    int pid;
    bool observed;
    char host[65], program[64], job[SETTINGS_JOB_MAX];
};

/* What changes. Two that say the same have the same bytes, so it holds nothing that changes at
 * every step of a healthy job. */
struct record {
    bool exited;
    int exit_status;
    size_t card_count, failure_count;
    struct record_card {
        char name[sizeof((struct snapshot){0}.name)];
        struct uuid_text uuid;
        uint64_t total, limit, peak, libraries_peak;
        uint64_t counters[COUNTER_COUNT];
    } cards[RECORD_CARDS];
    struct record_failure {
        const char *call;
        struct uuid_text card; /* empty if it is not known */
        enum cause cause;
        enum reason reason;
        uint64_t count;
        bool provisional, curable;
    } failures[RECORD_FAILURES];
};

/* From a report's figures, and the failures that have been explained so far. */
void record_fill(struct record *record, const struct report *report);

/* How many of its failures are not provisional. */
size_t record_told(const struct record *record);

void record_write(struct text *text, const struct identity *identity, const struct record *record,
                  uint64_t updated_ms);
