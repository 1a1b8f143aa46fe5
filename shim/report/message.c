#include "shim/report/message.h"

#include <inttypes.h>

#include "shim/base/size.h"
#include "shim/base/text.h"

#define LINE "\n  "
#define SIZE(bytes) size_format(bytes).text
#define SETTING(bytes) size_spell(size_of_bytes(bytes)).text

/* A job that dies of a refusal does so soon after. Beyond this, the message says how long it was.
 */
enum { SOON_SECONDS = 10 };

static void add_card(struct text *text, const struct snapshot *card)
{
    if (card->ordinal < 0) {
        text_add(text, "the GPU");
        return;
    }
    text_format(text, "GPU %d", card->ordinal);
    if (*card->name) {
        text_add(text, " (");
        text_add_printable(text, card->name);
        text_add(text, ")");
    }
}

/* The settings that can bound a job before the card does. */
static void add_bounds(struct text *text, const struct snapshot *card)
{
    if (card->arena)
        text_format(
            text,
            LINE
            "The arena has %s (CUHEADROOM_ARENA), which only the job's plain allocations can use.",
            SIZE(card->arena));
    if (!card->limit)
        return;
    text_format(text, LINE "The job has a limit of %s on this card (CUHEADROOM_LIMIT)",
                SIZE(card->limit));
    if (card->limit_others)
        text_format(text, ", of which the rest of the job uses %s", SIZE(card->limit_others));
    text_add(text, ".");
}

/* ---- Memory ---- */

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

static void add_shortage(struct text *text, const struct failure *failure,
                         const struct diagnosis *diagnosis)
{
    if (failure->allocation_bytes)
        text_format(text, LINE "It needed %s at once, and ", SIZE(failure->allocation_bytes));
    else if (diagnosis->certain)
        text_add(text, LINE "Memory ran out inside the driver: ");
    else
        text_add(text, LINE "No allocation was seen to fail, but ");
    text_format(text, "only %s of %s was free.", SIZE(diagnosis->room), SIZE(diagnosis->total));
}

static void add_own_memory(struct text *text, const struct failure *failure,
                           const struct diagnosis *diagnosis)
{
    const struct snapshot *card = &failure->card;
    struct usage usage = snapshot_usage(card);

    text_format(text, "the job's own memory %s too little room on ",
                diagnosis->certain ? "left" : "probably left");
    add_card(text, card);
    text_add(text, ".");
    add_shortage(text, failure, diagnosis);

    text_format(text, LINE "The job took %s, ", SIZE(usage.live + usage.idle));
    add_libraries(text, &usage);
    if (diagnosis->others)
        text_format(text, ", other processes %s", SIZE(diagnosis->others));
    text_format(text, ", and the context and the rest %s.", SIZE(usage.rest - diagnosis->others));

    text_format(text, LINE "The reserve was %s", SIZE(card->size));
    if (card->lent)
        text_format(text, ", of which %s was lent to the job", SIZE(card->lent));
    if (usage.held)
        text_format(text, "; %s was still held", SIZE(usage.held));
    text_add(text, ".");
    add_bounds(text, card);

    if (card->lent_unasked && failure->allocation_bytes <= card->size)
        text_add(text,
                 LINE "The job was allowed the last of the card, and its cache could not give "
                      "enough back. Try CUHEADROOM_LEND=retry, which keeps the reserve from it.");
    else if (diagnosis->reserve)
        text_format(text, LINE "Try CUHEADROOM_RESERVE=%s%s.", SETTING(diagnosis->reserve),
                    card->lent ? ", and a smaller batch, since the job needed the loan" : "");
    else
        text_add(text, LINE "No CUHEADROOM_RESERVE can cover this, as it is at most half the card. "
                            "Use a smaller batch or a larger card.");
}

static void add_neighbours(struct text *text, const struct neighbours *neighbours)
{
    for (size_t i = 0; i < neighbours->count && i < NEIGHBOURS_NAMED; i++) {
        const struct neighbour *neighbour = &neighbours->largest[i];
        text_format(text, LINE "  pid %u", neighbour->pid);
        if (*neighbour->name) {
            text_add(text, " ");
            text_add_printable(text, neighbour->name);
        }
        if (neighbour->bytes)
            text_format(text, ": %s", SIZE(neighbour->bytes));
    }
    if (neighbours->count > NEIGHBOURS_NAMED)
        text_format(text, LINE "  and %zu more", neighbours->count - NEIGHBOURS_NAMED);
}

static void add_other_processes(struct text *text, const struct facts *facts,
                                const struct diagnosis *diagnosis)
{
    const struct snapshot *card = &facts->failure.card;
    const struct neighbours *neighbours = &facts->neighbours;
    struct usage usage = snapshot_usage(card);

    add_card(text, card);
    text_format(text, " is %sfull of other processes.", diagnosis->certain ? "" : "probably too ");
    if (diagnosis->total)
        add_shortage(text, &facts->failure, diagnosis);

    if (card->total)
        text_format(text, LINE "This process has %s. ",
                    SIZE(usage.live + usage.idle + usage.held + usage.libraries));
    else
        text_add(text, LINE "This process could not even make a context. ");
    if (neighbours->measured)
        text_format(text, "The others hold %s", SIZE(diagnosis->others));
    else if (card->total)
        text_format(text, "The others hold %s, less this one's context", SIZE(usage.rest));
    else
        text_add(text, "The others could not be measured");
    text_add(text, neighbours->count ? ":" : "; nvidia-smi on the host lists them.");
    add_neighbours(text, neighbours);

    text_add(text, LINE "Wait for them, or choose another card with CUDA_VISIBLE_DEVICES.");
    if (diagnosis->reserve)
        text_format(text, " CUHEADROOM_RESERVE=%s keeps more from those that come after this job.",
                    SETTING(diagnosis->reserve));
}

/* ---- Not memory ---- */

/* CUDA numbers its versions as 1000 * major + 10 * minor. */
static void add_cuda_version(struct text *text, size_t version)
{
    text_format(text, "CUDA %zu.%zu", version / 1000, version % 1000 / 10);
}

/* cuDNN's major version counted thousands until version 9, and ten thousands since. */
static void add_cudnn_version(struct text *text, size_t version)
{
    size_t major = version < 10000 ? 1000 : 10000;
    text_format(text, " %zu.%zu.%zu", version / major, version % major / 100, version % 100);
}

static void add_versions(struct text *text, const struct facts *facts)
{
    const struct evidence *evidence = &facts->evidence;
    text_add(text, LINE);
    if (*evidence->path && facts->failure.library != LIBRARY_NONE) {
        text_add(text, library_name(facts->failure.library));
        if (evidence->cudnn_version)
            add_cudnn_version(text, evidence->cudnn_version);
        if (evidence->cudnn_cuda_version) {
            text_add(text, " for ");
            add_cuda_version(text, evidence->cudnn_cuda_version);
        }
        text_add(text, " is ");
        text_add_printable(text, evidence->path);
        text_add(text, ". ");
    }
    if (facts->failure.driver_version > 0) {
        text_add(text, "The driver supports ");
        add_cuda_version(text, (size_t)facts->failure.driver_version);
        text_add(text, ".");
    } else {
        text_add(text,
                 "No CUDA driver is loaded: check nvidia-smi, and that a container has the GPU.");
    }
}

/* Adds each cause for which there is evidence, with its cure. */
static void add_evidence(struct text *text, const struct facts *facts, struct status status)
{
    const struct failure *failure = &facts->failure;
    const struct evidence *evidence = &facts->evidence;

    if (failure->forked)
        text_add(text, LINE "CUDA was used before this process was forked, and cannot work in it. "
                            "Start workers with the 'spawn' method, or fork before using CUDA.");
    if (failure->sticky_status || status.kind == STATUS_FAULT)
        text_format(text,
                    LINE "An earlier kernel failed with %s, a sticky error that fails every later "
                         "call. Run with CUDA_LAUNCH_BLOCKING=1 to find that kernel.",
                    failure->sticky_status ? status_of_driver(failure->sticky_status).name
                                           : status.name);
    if (failure->driver_version > 0 &&
        evidence->cudnn_cuda_version / 1000 > (size_t)failure->driver_version / 1000)
        text_add(text, LINE "The driver is too old for this cuDNN. Update the driver, or install "
                            "a cuDNN that was built for the driver's CUDA.");
    else if (status.kind == STATUS_MISMATCH && !*evidence->foreign_part)
        text_add(text, LINE "The status means that the code does not match the driver, the card or "
                            "its own sub-libraries. `cuheadroom doctor` shows which would load.");
    if (*evidence->foreign_part) {
        text_add(text, LINE "Its sub-library ");
        text_add_printable(text, evidence->foreign_part);
        text_add(text,
                 " is from another installation. Take one of the two out of LD_LIBRARY_PATH.");
    }
    if (status.kind == STATUS_HOST_MEMORY)
        text_add(text, LINE "The status means that the host's RAM ran out, not the card's. "
                            "Check the job's limits: ulimit -v, and the scheduler's.");
    if (evidence->cache_fault && status.kind == STATUS_VAGUE) {
        text_add(text, LINE "The kernel cache ");
        text_add_printable(text, evidence->cache);
        text_format(text, " %s. Delete it, or set CUDA_CACHE_PATH.", evidence->cache_fault);
    }
}

static void add_causes(struct text *text, const struct facts *facts, struct status status)
{
    add_versions(text, facts);
    size_t length = text->length;
    add_evidence(text, facts, status);
    if (text->length > length || facts->failure.driver_version == 0)
        return;
    text_add(text, LINE "Nothing points to a cause. Check the libraries with `cuheadroom doctor`");
    if (facts->failure.library == LIBRARY_CUDNN)
        text_add(text, ", and read cuDNN's own log with CUDNN_LOGDEST_DBG=stderr and ");
    if (facts->failure.library == LIBRARY_CUDNN)
        text_add(text, facts->failure.status < 1000 && !facts->failure.driver_call
                           ? "CUDNN_LOGERR_DBG=1"
                           : "CUDNN_LOGLEVEL_DBG=2");
    text_add(text, ".");
}

static void add_descriptors(struct text *text, const struct facts *facts)
{
    struct text why = TEXT_ON_STACK(256);
    enum convolution_rule rule = convolution_check(&facts->descriptors, &why);

    text_add(text, "this is not memory. cuDNN rejected these descriptors:");
    convolution_format(&facts->descriptors, text);
    if (rule != RULE_NONE && rule != RULE_UNKNOWN) {
        text_format(text,
                    LINE "They break the rule on %s" LINE "Fix the layer that has these shapes.",
                    why.data);
        return;
    }
    if (rule == RULE_NONE)
        text_add(text, LINE "No rule is broken: data types, channels and groups, output shape, "
                            "rank and strides all agree.");
    else
        text_format(text, LINE "The rules could not be checked: %s", why.data);
    add_versions(text, facts);
    size_t length = text->length;
    add_evidence(text, facts, diagnosis_status(&facts->failure));
    if (text->length == length)
        text_add(text,
                 LINE "Check that the framework was built for this cuDNN, or try another release.");
}

static void add_not_memory(struct text *text, const struct facts *facts,
                           const struct diagnosis *diagnosis)
{
    text_format(text, "this is %snot memory." LINE "No allocation failed",
                diagnosis->reserve ? "probably " : "");
    if (diagnosis->total) {
        text_add(text, ", and ");
        add_card(text, &facts->failure.card);
        text_format(text, " had %s of %s free", SIZE(diagnosis->room), SIZE(diagnosis->total));
    }
    text_add(text, ".");
    if (diagnosis->reserve)
        text_format(text, " That is usually plenty; to be sure, try CUHEADROOM_RESERVE=%s.",
                    SETTING(diagnosis->reserve));
    add_causes(text, facts, diagnosis->status);
}

void message_of_failure(struct explanation *explanation, const struct facts *facts)
{
    const struct failure *failure = &facts->failure;
    struct diagnosis diagnosis = diagnosis_of(facts);
    *explanation = (struct explanation){
        .ms = failure->card.ms,
        .call = failure->call,
        .status = failure->status,
        .ordinal = failure->card.ordinal,
        .cause = facts->described ? CAUSE_NOT_MEMORY : diagnosis.cause,
        .has_reserve = !facts->described && diagnosis.reserve != 0,
        .reserve = diagnosis.reserve,
        .count = 1,
    };

    struct text text = text_over(explanation->message, sizeof explanation->message);
    text_add(&text, failure->call);
    if (failure->driver_call && failure->library != LIBRARY_NONE)
        text_format(&text, " in %s", library_name(failure->library));
    text_format(&text, " failed with %s: ", diagnosis.status.name);

    if (facts->described) {
        add_descriptors(&text, facts);
    } else if (diagnosis.cause == CAUSE_OWN_MEMORY) {
        add_own_memory(&text, failure, &diagnosis);
    } else if (diagnosis.cause == CAUSE_OTHER_PROCESSES) {
        add_other_processes(&text, facts, &diagnosis);
    } else if (diagnosis.cause == CAUSE_NOT_MEMORY) {
        add_not_memory(&text, facts, &diagnosis);
    } else {
        text_add(&text, "no allocation was seen to fail, and the card could not be measured. "
                        "See whether nvidia-smi shows it full.");
        add_causes(&text, facts, diagnosis.status);
    }
}

/* ---- A refusal ---- */

void message_of_refusal(struct explanation *explanation, const struct snapshot *card, int status,
                        uint64_t now_ms)
{
    const struct refusal *refusal = &card->refusal;
    *explanation = (struct explanation){
        .ms = refusal->ms,
        .status = status,
        .ordinal = card->ordinal,
        .cause = CAUSE_REFUSAL,
        .count = 1,
    };
    explanation->has_reserve = diagnosis_smaller_reserve(refusal, &explanation->reserve);

    struct text text = text_over(explanation->message, sizeof explanation->message);
    uint64_t seconds = now_ms > refusal->ms ? (now_ms - refusal->ms) / 1000 : 0;
    text_format(&text, "the job exited with status %d", status);
    if (seconds > SOON_SECONDS)
        text_format(&text, ", %" PRIu64 " s", seconds);
    text_format(&text, " after it was refused %s on ", SIZE(refusal->bytes));
    add_card(&text, card);
    text_format(&text,
                "." LINE "It had %s and could have had %s more. The reserve kept %s from it.",
                SIZE(refusal->live), SIZE(refusal->offer), SIZE(refusal->kept));
    add_bounds(&text, card);

    text_add(&text, LINE "If that is why it stopped, ");
    if (!explanation->has_reserve && card->arena)
        text_add(&text, "try a smaller CUHEADROOM_ARENA, or a smaller batch.");
    else if (explanation->has_reserve)
        text_format(&text,
                    "try CUHEADROOM_RESERVE=%s, which leaves cuDNN and cuBLAS less room." LINE
                    "If a library failed instead, it needs a larger reserve.",
                    explanation->reserve ? SETTING(explanation->reserve) : "0");
    else
        text_format(&text,
                    "use a smaller batch or a larger %s: it would not fit even with "
                    "CUHEADROOM_RESERVE=0.",
                    card->limit ? "limit" : "card");
}
