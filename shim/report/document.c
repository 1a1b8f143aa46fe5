#include "shim/report/document.h"

#include "shim/report/explain.h"
#include "shim/report/holders_json.h"
#include "shim/report/json.h"
#include "shim/report/message.h"

static const char *const counter_names[] = {
#define X(id, name, help) #name,
    COUNTERS(X)
#undef X
};

#define X(id, name) #name,
static const char *const event_names[] = {EVENTS(X)};
static const char *const cause_names[] = {CAUSES(X)};
static const char *const reason_names[] = {REASONS(X)};
#undef X

struct writer {
    struct json json;
    uint64_t start_ms; /* times in the report count from here */
};

static void write_time(struct writer *writer, const char *key, uint64_t ms)
{
    json_unsigned(&writer->json, key, ms > writer->start_ms ? ms - writer->start_ms : 0);
}

static uint64_t earliest_ms(const struct report *report, uint64_t now_ms)
{
    uint64_t earliest = now_ms;
    for (size_t i = 0; i < report->card_count; i++) {
        const struct timeline *timeline = &report->cards[i].timeline;
        if (timeline->sample_count > 0 && timeline->samples[0].ms < earliest)
            earliest = timeline->samples[0].ms;
    }
    return earliest;
}

static void write_usage(struct json *json, const struct snapshot *card)
{
    struct usage usage = snapshot_usage(card);
    json_open(json, "usage", '{', JSON_LINES);
    json_unsigned(json, "live", usage.live);
    json_unsigned(json, "idle", usage.idle);
    json_unsigned(json, "held", usage.held);
    json_unsigned(json, "libraries", usage.libraries);
    json_unsigned(json, "rest", usage.rest);
    json_close(json, '}');

    json_open(json, "libraries", '{', JSON_FLAT);
    for (enum library library = 0; library < LIBRARY_COUNT; library++)
        if (usage.library[library])
            json_unsigned(json, snapshot_library_name(library), usage.library[library]);
    json_close(json, '}');
}

static void write_budget(struct json *json, const struct snapshot *card)
{
    json_open(json, "reserve", '{', JSON_FLAT);
    json_unsigned(json, "size", card->size);
    json_unsigned(json, "owed", card->owed);
    json_unsigned(json, "lent", card->lent);
    json_close(json, '}');

    if (!card->limit) {
        json_null(json, "limit");
        return;
    }
    json_open(json, "limit", '{', JSON_FLAT);
    json_unsigned(json, "size", card->limit);
    json_unsigned(json, "others", card->limit_others);
    json_close(json, '}');
}

static void write_caches(struct writer *writer, const struct cache_use *caches)
{
    struct json *json = &writer->json;
    json_open(json, "caches", '[', JSON_LINES);
    for (enum caller caller = 0; caller < CALLER_COUNT; caller++) {
        const struct cache_reading *reading = &caches->readings[caller];
        if (!reading->ms)
            continue;
        json_open(json, NULL, '{', JSON_FLAT);
        json_string(json, "framework", caller_name(caller));
        write_time(writer, "ms", reading->ms);
        json_unsigned(json, "in_use", reading->in_use);
        json_unsigned(json, "cached", reading->cached);
        json_unsigned(json, "most_in_use", reading->most_in_use);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_growth(struct json *json, const struct growth *growth)
{
    json_open(json, "growth", '{', JSON_FLAT);
    json_unsigned(json, "count", growth->count);
    json_unsigned(json, "first", growth->first);
    json_unsigned(json, "last", growth->last);
    json_unsigned(json, "sum", growth->sum);
    json_close(json, '}');
}

static void write_samples(struct writer *writer, const struct timeline *timeline)
{
    struct json *json = &writer->json;
    json_open(json, "timeline", '[', JSON_LINES);
    for (size_t i = 0; i < timeline->sample_count; i++) {
        const struct sample *sample = &timeline->samples[i];
        json_open(json, NULL, '{', JSON_FLAT);
        write_time(writer, "ms", sample->ms);
        json_unsigned(json, "live", sample->live);
        json_unsigned(json, "idle", sample->idle);
        json_unsigned(json, "held", sample->held);
        json_unsigned(json, "libraries", sample->libraries);
        json_unsigned(json, "rest", sample->rest);
        if (sample->cached >= 0)
            json_signed(json, "cached", sample->cached);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_events(struct writer *writer, const struct timeline *timeline)
{
    struct json *json = &writer->json;
    json_open(json, "events", '[', JSON_LINES);
    for (size_t i = 0; i < timeline->event_count; i++) {
        const struct event *event = &timeline->events[i];
        json_open(json, NULL, '{', JSON_FLAT);
        write_time(writer, "ms", event->ms);
        json_string(json, "kind", event_names[event->kind]);
        json_string(json, "call", event->call);
        json_unsigned(json, "bytes", event->bytes);
        json_unsigned(json, "count", event->count);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_unsigned(json, "events_dropped", timeline->events_dropped);
}

static void write_card(struct writer *writer, const struct report_card *entry)
{
    struct json *json = &writer->json;
    const struct snapshot *card = &entry->snapshot;

    json_open(json, NULL, '{', JSON_LINES);
    json_signed(json, "ordinal", card->ordinal);
    json_string(json, "name", card->name);
    json_string(json, "uuid", snapshot_uuid(card).text);
    json_unsigned(json, "total", card->total);
    json_unsigned(json, "free", card->free < card->total ? card->free : card->total);
    write_usage(json, card);
    if (cache_use_is_known(&card->caches))
        write_caches(writer, &card->caches);
    json_unsigned(json, "peak", card->peak);
    json_unsigned(json, "need", card->need);
    json_unsigned(json, "libraries_peak", entry->timeline.libraries_peak);
    json_unsigned(json, "shown_total", card->shown_total);
    json_unsigned(json, "taken", card->taken);
    json_unsigned(json, "arena", card->arena);
    write_budget(json, card);

    json_open(json, "counters", '{', JSON_FLAT);
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        json_unsigned(json, counter_names[counter], card->counters[counter]);
    json_close(json, '}');

    write_growth(json, &entry->timeline.growth);
    write_events(writer, &entry->timeline);
    write_samples(writer, &entry->timeline);
    if (entry->holders.count)
        holders_json(json, &entry->holders);
    json_close(json, '}');
}

static void write_remedy(struct json *json, const struct remedy *remedy)
{
    if (remedy->reserve)
        json_unsigned(json, "reserve_to_try", remedy->reserve);
    else
        json_null(json, "reserve_to_try");
    json_open(json, "settings_to_try", '{', JSON_FLAT);
    for (size_t i = 0; i < remedy->count; i++)
        json_string(json, remedy->settings[i].variable, remedy->settings[i].value);
    json_close(json, '}');
}

static void write_failure(const struct explanation *explanation, void *context)
{
    struct writer *writer = context;
    struct json *json = &writer->json;

    json_open(json, NULL, '{', JSON_LINES);
    write_time(writer, "ms", explanation->ms);
    json_string(json, "call", explanation->call);
    json_signed(json, "status", explanation->status);
    if (explanation->ordinal >= 0)
        json_signed(json, "card", explanation->ordinal);
    else
        json_null(json, "card");
    json_string(json, "cause", cause_names[explanation->cause]);
    json_string(json, "reason", reason_names[explanation->reason]);
    write_remedy(json, &explanation->remedy);
    json_bool(json, "curable", explanation->curable);
    json_unsigned(json, "count", explanation->count);
    json_bool(json, "provisional", explanation->provisional);
    json_string(json, "message", explanation->message);
    json_close(json, '}');
}

static void write_process(struct json *json, const struct report *report,
                          const struct author *author)
{
    json_open(json, "process", '{', JSON_LINES);
    json_string(json, "program", author->program);
    json_signed(json, "pid", author->pid);
    json_string(json, "host", author->host);
    json_string(json, "job", report->job && *report->job ? report->job : NULL);
    /* A job that asks for its report before its first CUDA call can still change its settings. */
    json_bool(json, "observed", settings_loaded && settings()->observe);
    if (report->exited)
        json_signed(json, "exit_status", report->exit_status);
    else
        json_null(json, "exit_status");
    json_close(json, '}');
}

void document_write(struct text *text, const struct report *report, const struct author *author)
{
    struct writer writer = {{.text = text}, earliest_ms(report, author->now_ms)};
    struct json *json = &writer.json;

    json_open(json, NULL, '{', JSON_LINES);
    json_string(json, "format", "cuheadroom-report");
    json_signed(json, "version", DOCUMENT_VERSION);
    json_string(json, "id", author->id);
    json_signed(json, "written", author->now_unix);
    write_time(&writer, "elapsed_ms", author->now_ms);
    write_process(json, report, author);

    json_open(json, "failures", '[', JSON_LINES);
    explain_each(write_failure, &writer);
    json_close(json, ']');

    json_open(json, "cards", '[', JSON_LINES);
    for (size_t i = 0; i < report->card_count; i++)
        if (report->cards[i].snapshot.total > 0)
            write_card(&writer, &report->cards[i]);
    json_close(json, ']');
    json_close(json, '}');
    text_add(text, "\n");
}
