#include "shim/requests/admission.h"

#include "shim/base/clock.h"
#include "shim/base/interrupt.h"
#include "shim/base/log.h"
#include "shim/card/gate.h"
#include "shim/card/history.h"
#include "shim/report/message_wait.h"
#include "shim/room/claim.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The runtime tries to make its context again at each call, and a job that fails makes several. */
enum { REST_MS = 5000 };

static _Atomic enum state { ADMITTED, OUTSIDE, QUEUEING } state;
/* These are the queueing thread's. */
static uint64_t refused_until_ms;
static struct candidate candidate;

void admission_start(void)
{
    const char *given = getenv(CLAIM_VARIABLE);
    claim_of_process = given ? strtoull(given, NULL, 16) : 0;
    if (!claim_of_process && settings()->need.kind != SIZE_UNSET)
        state = OUTSIDE;
}

void admission_forget(void)
{
    board_forget(&candidate.board);
}

static void tell(struct card *card, uint64_t waited_ms, uint64_t patience_ms)
{
    if (!log_enabled(LOG_LEVEL_WARN))
        return;
    struct snapshot snapshot;
    card_lock(card);
    card_snapshot(card, &snapshot);
    card_unlock(card);
    struct neighbours neighbours = nvml_neighbours(&snapshot);
    struct queueing queueing = {candidate.need, candidate.room, candidate.ahead, waited_ms,
                                patience_ms};
    struct text text = TEXT_ON_STACK(LOG_MESSAGE_MAX);
    message_wait_to_start(&text, &queueing, &snapshot, &neighbours);
    log_write("%s", text.data);
}

static bool wait_for_turn(struct claim *claim, struct card *card)
{
    uint64_t since = clock_ms();
    if (claim_try(claim))
        return true;
    bool waits = settings()->wait_ms;
    struct interrupt_watch watch = interrupt_watch_begin();
    if (waits)
        tell(card, 0, settings()->wait_ms);
    while (claim_has_patience(claim, clock_ms() - since, settings()->wait_ms) &&
           !interrupt_came(watch) && !gate_is_closed_for(CLOSED_EXIT)) {
        clock_pause(CLAIM_POLL_US);
        if (claim_try(claim))
            break;
    }
    interrupt_watch_end();

    uint64_t waited_ms = waits ? clock_ms() - since : 0;
    card_lock(card);
    if (waits)
        card_event(card, EVENT_WAIT, NULL, candidate.need);
    card->history.counters[COUNTER_WAITED_MS] += waited_ms;
    card_unlock(card);
    if (!claim->chosen)
        tell(card, waited_ms, 0);
    else if (waits)
        log_warn("the job starts on GPU %d after %s.", card->device,
                 duration_format(waited_ms).text);
    return claim->chosen;
}

static bool admit(struct card *card)
{
    candidate = (struct candidate){.need = size_resolve(settings()->need, card->total, 0)};
    memcpy(candidate.uuid, card->uuid.bytes, sizeof candidate.uuid);
    if (candidate.need > card->total) {
        log_warn("the job cannot start. CUHEADROOM_NEED is %s, and GPU %d has only %s in all.",
                 size_format(candidate.need).text, card->device, size_format(card->total).text);
        return false;
    }
    struct timespec now = {0};
    clock_gettime(CLOCK_BOOTTIME, &now);
    uint64_t ticket = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    struct claim claim = {.candidates = &candidate, .count = 1};
    const char *problem = claim_queue(&claim, settings()->state, ticket, (uint64_t)getpid(),
                                      program_invocation_short_name);
    if (problem)
        settings_reject(SETTING_NEED, "%s", problem);
    if (problem || !wait_for_turn(&claim, card)) {
        claim_withdraw(&claim);
        return problem;
    }
    claim_confirm(&claim);
    claim_of_process = claim.id;
    return true;
}

bool admission_pass(CUdevice device)
{
    struct card *card = state == ADMITTED ? NULL : card_of(device);
    if (!card)
        return true;
    for (enum state was = OUTSIDE; !atomic_compare_exchange_strong(&state, &was, QUEUEING);
         was = OUTSIDE) {
        if (was == ADMITTED)
            return true;
        clock_pause(CLAIM_POLL_US);
    }
    struct guard guard = guard_enter();
    bool resting = clock_ms() < refused_until_ms;
    bool admitted = !resting && admit(card);
    if (!admitted && !resting)
        refused_until_ms = clock_ms() + REST_MS;
    guard_leave(guard);
    state = admitted ? ADMITTED : OUTSIDE;
    return admitted;
}
