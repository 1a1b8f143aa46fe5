/* What is true of a card whenever its lock is free. */
#include "shim/base/log.h"
#include "shim/card/card.h"

#include <stdlib.h>

#define REQUIRE(condition) \
    if (!(condition))      \
    return #condition

static const char *check_reserve(const struct card *card)
{
    const struct reserve *reserve = &card->reserve;
    REQUIRE(reserve->count <= RESERVE_CHUNKS);
    size_t sum = 0;
    for (const struct chunk *c = reserve->chunks; c < reserve->chunks + reserve->count; c++) {
        REQUIRE(c->size && c->size % BUDGET_GRAIN == 0);
        REQUIRE(reserve->method == (c->owner ? RESERVE_PLAIN : RESERVE_PHYSICAL));
        REQUIRE(!c->owner || c->owner->alive);
        sum += c->size;
    }
    REQUIRE(sum == reserve->held);
    REQUIRE(reserve->held <= card->wanted);
    return NULL;
}

const char *card_check(const struct card *card)
{
    const struct budget *budget = &card->epoch.budget;
    REQUIRE(budget->owed <= budget->spare);
    REQUIRE(budget->owed <= card->wanted && budget->size <= card->wanted);
    REQUIRE(budget->live <= budget->peak);
    REQUIRE(card->gate.frees <= card->gate.visits);
    REQUIRE(card->rooms.rescues <= card->rooms.open);

    bool has_contexts = false;
    for (const struct context *context = card->contexts; context; context = context->next) {
        REQUIRE(context->card == card);
        REQUIRE(context->endings <= card->gate.endings);
        REQUIRE(context->alive || context->counts->live + context->counts->idle == 0);
        has_contexts |= context->alive;
    }
    REQUIRE(has_contexts || !card->epoch.started);
    return check_reserve(card);
}

#ifdef DEBUG
void card_assert_sound(const struct card *card)
{
    const char *broken = card_check(card);
    if (broken) {
        mutex_abandon_all();
        log_write("GPU %d: this should hold, and does not: %s", card->device, broken);
        abort();
    }
}
#endif
