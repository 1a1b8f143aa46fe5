#include "shim/history/record.h"

#include <string.h>

#include "shim/report/explain.h"
#include "shim/report/json.h"
#include "shim/report/message.h"

enum { VERSION = 1 };

#define X(id, name, help) #name,
static const char *const counter_names[] = {COUNTERS(X)};
#undef X
#define X(id, name) #name,
static const char *const cause_names[] = {CAUSES(X)};
static const char *const reason_names[] = {REASONS(X)};
#undef X

/* The others go up for as long as a job runs, or say what `failures` says better. */
static bool is_kept(enum counter counter)
{
    return counter != COUNTER_HITS && counter != COUNTER_MISSES && counter != COUNTER_HANDLES &&
           counter != COUNTER_FAILURES;
}

static void fill_card(struct record_card *card, const struct report_card *from)
{
    const struct snapshot *snapshot = &from->snapshot;
    memcpy(card->name, snapshot->name, sizeof card->name);
    card->uuid = snapshot_uuid(snapshot);
    card->total = snapshot->total;
    card->limit = snapshot->limit;
    card->peak = snapshot->peak;
    card->libraries_peak = from->timeline.libraries_peak;
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        card->counters[counter] = is_kept(counter) ? snapshot->counters[counter] : 0;
}

static void add_failure(const struct explanation *explanation, void *context)
{
    struct record *record = context;
    if (record->failure_count == RECORD_FAILURES)
        return;
    struct record_failure *failure = &record->failures[record->failure_count++];
    failure->call = explanation->call;
    if (explanation->ordinal >= 0)
        failure->card = explanation->uuid;
    failure->cause = explanation->cause;
    failure->reason = explanation->reason;
    failure->count = explanation->count;
    failure->provisional = explanation->provisional;
    failure->curable = explanation->curable;
}

void record_fill(struct record *record, const struct report *report)
{
    memset(record, 0, sizeof *record);
    record->exited = report->exited;
    record->exit_status = report->exit_status & 0xff; /* as the parent sees it */
    record->card_count = min(report->card_count, RECORD_CARDS);
    for (size_t i = 0; i < record->card_count; i++)
        fill_card(&record->cards[i], &report->cards[i]);
    explain_each(add_failure, record);
}

size_t record_told(const struct record *record)
{
    size_t count = 0;
    for (size_t i = 0; i < record->failure_count; i++)
        count += !record->failures[i].provisional;
    return count;
}

static void write_card(struct json *json, const struct record_card *card)
{
    json_open(json, NULL, '{', JSON_FLAT);
    json_string(json, "uuid", card->uuid.text);
    json_string(json, "name", card->name);
    json_unsigned(json, "total", card->total);
    if (card->limit)
        json_unsigned(json, "limit", card->limit);
    else
        json_null(json, "limit");
    json_unsigned(json, "peak", card->peak);
    json_unsigned(json, "libraries_peak", card->libraries_peak);
    json_open(json, "counters", '{', JSON_FLAT);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (is_kept(counter))
            json_unsigned(json, counter_names[counter], card->counters[counter]);
    json_close(json, '}');
    json_close(json, '}');
}

static void write_failure(struct json *json, const struct record_failure *failure)
{
    json_open(json, NULL, '{', JSON_FLAT);
    json_string(json, "cause", cause_names[failure->cause]);
    json_string(json, "reason", reason_names[failure->reason]);
    json_string(json, "call", failure->call);
    json_string(json, "card", *failure->card.text ? failure->card.text : NULL);
    json_unsigned(json, "count", failure->count);
    json_bool(json, "provisional", failure->provisional);
    json_bool(json, "curable", failure->curable);
    json_close(json, '}');
}

void record_write(struct text *text, const struct identity *identity, const struct record *record,
                  uint64_t updated_ms)
{
    struct json json = {.text = text};
    json_open(&json, NULL, '{', JSON_FLAT);
    json_string(&json, "format", "cuheadroom-history");
    json_unsigned(&json, "version", VERSION);
    json_string(&json, "job", identity->job);
    json_string(&json, "host", identity->host);
    json_string(&json, "program", identity->program);
    json_signed(&json, "pid", identity->pid);
    json_bool(&json, "observed", identity->observed);
    json_unsigned(&json, "started_ms", identity->started_ms);
    json_unsigned(&json, "updated_ms", max(updated_ms, identity->started_ms));
    if (record->exited)
        json_signed(&json, "exit_status", record->exit_status);
    else
        json_null(&json, "exit_status");

    json_open(&json, "cards", '[', JSON_FLAT);
    for (size_t i = 0; i < record->card_count; i++)
        write_card(&json, &record->cards[i]);
    json_close(&json, ']');
    json_open(&json, "failures", '[', JSON_FLAT);
    for (size_t i = 0; i < record->failure_count; i++)
        write_failure(&json, &record->failures[i]);
    json_close(&json, ']');
    json_close(&json, '}');
    text_add(text, "\n");
}
