#include "shim/room/claim.h"

#include "shim/base/clock.h"
#include "shim/base/size.h"
#include "shim/report/nvml.h"
#include "shim/rules/claims.h"

#include <stdlib.h>

static int post(struct candidate *candidate, enum claim_state state)
{
    candidate->board.notice.claim_state = state;
    candidate->board.notice.renewed_ms = clock_ms();
    return board_post(&candidate->board);
}

static void leave(struct candidate *candidate)
{
    candidate->board.notice.claim = 0;
    post(candidate, CLAIM_NONE);
}

const char *claim_queue(struct claim *claim, const char *state, uint64_t ticket, uint64_t pid,
                        const char *command)
{
    claim->id = board_new_id();
    claim->chosen = NULL;
    if (!(claim->nvml = nvml_start()))
        return "NVIDIA's management library, libnvidia-ml.so.1, cannot be started";
    bool any_is_measured = false;
    for (struct candidate *c = claim->candidates; c < claim->candidates + claim->count; c++) {
        board_init(&c->board, state, c->uuid);
        board_name(&c->board, pid, command);
        c->board.notice.claim = claim->id;
        c->board.notice.need = c->need;
        c->board.notice.ticket = ticket;
        if (post(c, CLAIM_QUEUED) != 0)
            return "the directory of CUHEADROOM_STATE cannot be written";
        any_is_measured |= nvml_vacancy(claim->nvml, c->uuid).measured;
    }
    return any_is_measured ? NULL : "NVIDIA's management library does not say how much is free";
}

/* The claims first: what a job takes after that is then counted twice, and never missed. */
static bool has_room(const struct claim *claim, struct candidate *candidate)
{
    const struct notice *own = &candidate->board.notice;
    struct notices notices;
    bool whole = board_read(&candidate->board, &notices) == 0;
    candidate->ahead = claims_ahead(&notices, own, clock_ms());
    candidate->room = 0;
    if (whole && !candidate->ahead) {
        struct vacancy vacancy = nvml_vacancy(claim->nvml, candidate->uuid);
        if (vacancy.admits && !(vacancy.exclusive && claims_any(&notices, own)))
            candidate->room = claims_room(&notices, own, vacancy.free);
    }
    free(notices.list);
    return candidate->room >= candidate->need;
}

bool claim_try(struct claim *claim)
{
    struct candidate *best = NULL;
    claim->contested = false;
    for (struct candidate *c = claim->candidates; c < claim->candidates + claim->count; c++) {
        if (clock_ms() >= c->board.notice.renewed_ms + CLAIM_STALE_MS / 10)
            post(c, CLAIM_QUEUED);
        if (has_room(claim, c) && (!best || c->room > best->room))
            best = c;
        claim->contested |= c->ahead || best;
    }
    if (best && post(best, CLAIM_STARTING) == 0 && has_room(claim, best)) {
        claim->chosen = best;
    } else if (best) {
        post(best, CLAIM_QUEUED);
        clock_pause(board_new_id() % CLAIM_POLL_US); /* or two could meet again at every try */
    }
    return claim->chosen;
}

bool claim_has_patience(const struct claim *claim, uint64_t waited_ms, uint64_t patience_ms)
{
    enum { CONTEST_MS = 3000 };
    return waited_ms < max(patience_ms, claim->contested ? CONTEST_MS : 0);
}

static void leave_all_but(struct claim *claim, const struct candidate *kept)
{
    for (struct candidate *c = claim->candidates; c < claim->candidates + claim->count; c++)
        if (c != kept)
            leave(c);
    if (claim->nvml)
        nvml_stop(claim->nvml);
    claim->nvml = NULL;
}

void claim_confirm(struct claim *claim)
{
    post(claim->chosen, CLAIM_GRANTED);
    leave_all_but(claim, claim->chosen);
}

void claim_withdraw(struct claim *claim)
{
    leave_all_but(claim, NULL);
}
