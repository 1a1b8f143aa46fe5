#include "shim/report/message_memory.h"

#include <inttypes.h>

#define LEFT_BY_STEPS                                                                             \
    "what the job keeps from every step, such as a list of tensors or a loss that still has its " \
    "graph."

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS, HOUR_MS = 60 * MINUTE_MS };

/* ---- The first line: why, with the figures that show it ---- */

static void add_card_between(const struct draft *draft, const char *before, const char *after)
{
    text_add(draft->text, before);
    draft_card(draft);
    text_add(draft->text, after);
}

/* What the call would lack, were other processes to free `freed` bytes. */
static void add_shortfall(const struct draft *draft, uint64_t freed)
{
    const struct facts *facts = draft->facts;
    uint64_t shortfall = minus(facts->failure.allocation_bytes, draft->diagnosis->room + freed);
    bool may_free_more = freed && !facts->neighbours.measured;
    if (shortfall)
        text_format(draft->text, ", by %s %s.", may_free_more ? "up to" : "at least",
                    SIZE(shortfall));
    else
        text_format(draft->text, ", by up to %s, the most that such a call is known to need.",
                    SIZE(remedy_library_need(draft->diagnosis->total)));
}

static void add_duration(struct text *text, uint64_t ms)
{
    if (ms >= 2 * (uint64_t)HOUR_MS)
        text_format(text, "%" PRIu64 " hours", ms / HOUR_MS);
    else if (ms >= 2 * (uint64_t)MINUTE_MS)
        text_format(text, "%" PRIu64 " minutes", ms / MINUTE_MS);
    else
        text_format(text, "%" PRIu64 " s", ms / SECOND_MS);
}

static void add_growth(struct text *text, const struct snapshot *card)
{
    const struct trend *trend = &card->trend;
    uint64_t ms = trend->last.ms - trend->first.ms;
    bool slow = ms >= HOUR_MS;
    uint64_t rate = (trend->last.bytes - trend->first.bytes) * (slow ? HOUR_MS : MINUTE_MS) / ms;
    text_format(text, "its memory keeps growing, by %s %s. It had %s ", SIZE(rate),
                slow ? "an hour" : "a minute", SIZE(trend->first.bytes));
    add_duration(text, minus(card->ms, trend->first.ms));
    text_format(text, " ago, and has %s now.", SIZE(card->live));
}

static void add_neighbours_share(const struct draft *draft)
{
    const struct diagnosis *diagnosis = draft->diagnosis;
    add_card_between(draft, "", diagnosis->certain ? " is full" : " is probably too full");
    text_add(draft->text, " of other processes");
    if (diagnosis->others)
        text_format(draft->text, ", which hold %s%s of its %s",
                    draft->facts->neighbours.measured ? "" : "at least ", SIZE(diagnosis->others),
                    SIZE(diagnosis->total));
    text_add(draft->text, ".");
}

static void add_limit(const struct draft *draft)
{
    const struct failure *failure = &draft->facts->failure;
    uint64_t needed = remedy_limit_needed(failure);
    draft_card(draft);
    text_format(draft->text, " had the memory, but the job's limit is %s. ",
                SIZE(failure->card.limit));
    if (needed)
        text_format(draft->text, "A limit of %s lets this request through.", SIZE(needed));
    else
        text_add(draft->text, "Under any limit, this request needs part of the reserve too.");
}

static void add_why(const struct draft *draft)
{
    struct text *text = draft->text;
    const struct failure *failure = &draft->facts->failure;
    const struct snapshot *card = &failure->card;
    const struct diagnosis *diagnosis = draft->diagnosis;
    const char *probably = diagnosis->certain ? "" : "probably ";

    switch (diagnosis->reason) {
    case REASON_NEIGHBOURS:
        add_neighbours_share(draft);
        break;
    case REASON_TOO_BIG_TO_SHARE:
        text_format(text, "the job is %stoo big for what other processes leave of ", probably);
        draft_card(draft);
        add_shortfall(draft, 0);
        break;
    case REASON_GROWTH:
        add_growth(text, card);
        break;
    case REASON_PREALLOCATION:
        text_format(text, "%s took %s of the %s of ", draft->facts->evidence.preallocator->name,
                    SIZE(card->preallocation.bytes), SIZE(card->total));
        add_card_between(draft, "", " as it started, whether it needed that or not.");
        break;
    case REASON_FILLED_CARD:
        text_format(text, "the job's own memory, %s, %sleft too little room on ",
                    SIZE(card->live + card->idle), probably);
        add_card_between(draft, "", ".");
        break;
    case REASON_RESERVE:
        add_card_between(draft, "", " had the memory, but cuheadroom keeps a reserve of ");
        text_format(text, "%s there for cuDNN and its kin.", SIZE(card->size));
        break;
    case REASON_LIMIT:
        add_limit(draft);
        break;
    case REASON_ARENA:
        add_card_between(draft, "", " had the memory, but ");
        text_format(text, "%s of it lies unused in cuheadroom's arena.", SIZE(card->idle));
        break;
    case REASON_LOADED_LATE:
        add_card_between(draft, "",
                         " is full, and cuheadroom was loaded too late to keep room, "
                         "or to see who took the memory.");
        break;
    default:
        text_format(text, "the job is %stoo big for ", probably);
        draft_card(draft);
        if (diagnosis->others)
            text_add(text, " even without the other processes");
        add_shortfall(draft, diagnosis->others);
    }
}

/* ---- The figures ---- */

static void add_shortage(const struct draft *draft)
{
    struct text *text = draft->text;
    const struct failure *failure = &draft->facts->failure;
    const struct diagnosis *diagnosis = draft->diagnosis;
    const struct refusal *refusal = &failure->card.refusals.latest;
    if (failure->refused) {
        text_format(text, LINE "%s of %s was free", SIZE(diagnosis->room), SIZE(diagnosis->total));
        if (diagnosis->withheld && refusal->kept)
            text_format(text, ", and the reserve kept %s of that from the job",
                        SIZE(refusal->kept));
        text_add(text, ".");
        return;
    }
    if (failure->allocation_bytes)
        text_format(text, LINE "It needed %s at once, and ", SIZE(failure->allocation_bytes));
    else if (diagnosis->certain)
        text_add(text, LINE "Memory ran out inside the driver: ");
    else
        text_add(text, LINE "No allocation was seen to fail, but ");
    text_format(text, "only %s of %s was free.", SIZE(diagnosis->room), SIZE(diagnosis->total));
}

static void add_libraries(struct text *text, const struct usage *usage)
{
    text_format(text, "the libraries %s", SIZE(usage->libraries));
    const char *separator = " (";
    for (enum library library = 0; library < LIBRARY_COUNT; library++) {
        if (usage->library[library]) {
            text_format(text, "%s%s %s", separator, snapshot_library_name(library),
                        SIZE(usage->library[library]));
            separator = ", ";
        }
    }
    if (usage->libraries)
        text_add(text, ")");
}

static void add_usage(const struct draft *draft)
{
    struct text *text = draft->text;
    uint64_t others = draft->diagnosis->others;
    struct usage usage = snapshot_usage(&draft->facts->failure.card);
    text_format(text, LINE "The job took %s, ", SIZE(usage.live + usage.idle));
    add_libraries(text, &usage);
    if (others)
        text_format(text, ", other processes %s", SIZE(others));
    text_format(text, ", and the context and the rest %s.", SIZE(usage.rest - others));
}

static void add_caches(struct text *text, const struct snapshot *card)
{
    for (enum caller caller = 0; caller < CALLER_COUNT; caller++) {
        const struct cache_reading *reading = &card->caches.readings[caller];
        if (cache_reading_describes(reading, card->live))
            text_format(text, LINE "When last asked, %s had %s in use and %s merely cached.",
                        caller_name(caller), SIZE(reading->in_use), SIZE(reading->cached));
    }
}

static void add_reserve(struct text *text, const struct snapshot *card)
{
    text_format(text, LINE "The reserve was %s", SIZE(card->size));
    if (card->lent)
        text_format(text, ", of which %s was lent to the job", SIZE(min(card->lent, card->size)));
    if (card->held)
        text_format(text, "; %s was still held", SIZE(card->held));
    text_add(text, ".");
}

/* The settings that can bound a job before the card does. */
static void add_bounds(struct text *text, const struct snapshot *card)
{
    if (card->arena)
        text_format(text,
                    LINE "The arena has %s (CUHEADROOM_ARENA), which only the job's plain "
                         "allocations can use.",
                    SIZE(card->arena));
    if (!card->limit)
        return;
    text_format(text, LINE "The job has a limit of %s on this card (CUHEADROOM_LIMIT)",
                SIZE(card->limit));
    if (card->limit_others)
        text_format(text, ", of which the rest of the job uses %s", SIZE(card->limit_others));
    text_add(text, ".");
}

static void add_figures(const struct draft *draft)
{
    struct text *text = draft->text;
    const struct failure *failure = &draft->facts->failure;
    enum reason reason = draft->diagnosis->reason;
    if (draft->diagnosis->total)
        add_shortage(draft);
    if (reason == REASON_LOADED_LATE)
        return;
    if (failure->card.total)
        add_usage(draft);
    else
        text_add(text, LINE "This process could not even make a context.");
    add_caches(text, &failure->card);
    if (!failure->refused && reason != REASON_NEIGHBOURS && !failure->card.trial.observed)
        add_reserve(text, &failure->card);
    add_bounds(text, &failure->card);
    if (reason != REASON_NEIGHBOURS && reason != REASON_TOO_BIG_TO_SHARE)
        return;
    text_add(text, draft->facts->neighbours.count ? LINE "The other processes are:"
                                                  : LINE
                       "nvidia-smi on the host lists the others.");
    draft_neighbours(draft);
}

/* ---- The last line: what to do ---- */

static void add_settings_between(const struct draft *draft, const char *before, const char *after)
{
    text_add(draft->text, before);
    draft_settings(draft);
    text_add(draft->text, after);
}

/* With CUHEADROOM_WAIT. What fails unseen inside a library, or during a capture, may not be
 * repeated, and cuDNN's own search for an algorithm is taken for a probe. */
static bool would_have_waited(const struct failure *failure)
{
    return failure->allocation_failed && !failure->capturing &&
           !(failure->driver_call && failure->library == LIBRARY_CUDNN) &&
           !failure->card.trial.observed && !failure->card.counters[COUNTER_WAITS];
}

static void add_advice_on_neighbours(const struct draft *draft)
{
    const struct diagnosis *diagnosis = draft->diagnosis;
    if (!diagnosis->remedy.count)
        text_add(draft->text, "No setting helps while they stay. ");
    text_add(draft->text, "Wait for those processes to end");
    if (would_have_waited(&draft->facts->failure))
        text_add(draft->text, " (`cuheadroom run --wait 1h` does that)");
    text_add(draft->text, ", or ");
    draft_other_card(draft);
    if (diagnosis->other_card)
        return;
    text_add(draft->text, ".");
    if (diagnosis->remedy.count)
        add_settings_between(draft, " To run beside them, set ", ".");
}

static void add_advice_on_growth(const struct draft *draft)
{
    if (!draft->diagnosis->remedy.count)
        text_add(draft->text, "No setting helps. ");
    text_add(draft->text, "Look for " LEFT_BY_STEPS);
    if (draft->diagnosis->remedy.count)
        add_settings_between(draft, " If it is meant to grow this far, set ", ".");
}

static void add_advice(const struct draft *draft)
{
    struct text *text = draft->text;
    const struct snapshot *card = &draft->facts->failure.card;
    text_add(text, LINE);
    switch (draft->diagnosis->reason) {
    case REASON_NEIGHBOURS:
    case REASON_TOO_BIG_TO_SHARE:
        add_advice_on_neighbours(draft);
        break;
    case REASON_GROWTH:
        add_advice_on_growth(draft);
        break;
    case REASON_PREALLOCATION:
        add_settings_between(draft, "Set ", ", so that it takes memory only as it needs it.");
        break;
    case REASON_FILLED_CARD:
        add_settings_between(draft, "Set ",
                             card->lent_unasked
                                 ? ", so that the job can no longer take the last of the card."
                                 : ", so that the job leaves more free.");
        break;
    case REASON_RESERVE:
        add_settings_between(draft, "If the job needs that memory, set ",
                             ", which refuses nothing that the card has.");
        break;
    case REASON_LIMIT:
        add_settings_between(draft, "Ask for a larger limit. If the whole card is yours, set ",
                             ".");
        break;
    case REASON_ARENA:
        add_settings_between(draft, "Make the arena smaller, or do without it: set ", ".");
        break;
    case REASON_LOADED_LATE:
        text_add(text, "Load it before the job starts: use `cuheadroom run`, or set LD_PRELOAD=");
        text_add_printable(text, draft->facts->evidence.late_shim);
        break;
    default:
        text_add(text, "No setting helps. Use a smaller batch or model, or a larger card.");
    }
    if (draft->diagnosis->may_leak)
        text_add(text, " But its memory rose until the end: if it had already finished a few "
                       "steps, look first for " LEFT_BY_STEPS);
}

void message_memory(const struct draft *draft)
{
    add_why(draft);
    add_figures(draft);
    if (draft->diagnosis->curable) {
        add_settings_between(
            draft, LINE "cuheadroom was only observing, and would probably have cured this: set ",
            ".");
        return;
    }
    if (draft->facts->failure.card.trial.observed)
        text_add(draft->text,
                 LINE "cuheadroom was only observing, but would probably not have cured this.");
    add_advice(draft);
}
