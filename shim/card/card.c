#include "shim/card/card.h"

#include "shim/base/clock.h"
#include "shim/card/shortage.h"

#include <stdlib.h>
#include <unistd.h>

/* By then the call waited for is deep in the driver, which orders it with the caller's. */
enum { AWAIT_MS = 5000 };

static struct card *_Atomic cards;

struct card *cards_first(void)
{
    return cards;
}

static void choose_settings(struct card *card)
{
    driver.device_name(card->name, sizeof card->name - 1, card->device);
    settings_for_card(&card->settings, card->name, card->total);
}

static bool describe(struct card *card)
{
    if (driver.device_total(&card->total, card->device) != CUDA_SUCCESS)
        return false;
    choose_settings(card);
    driver_device_uuid(&card->uuid, card->device);
    bell_init(&card->bell, settings()->state, (const unsigned char *)card->uuid.bytes);
    board_init(&card->board, settings()->state, (const unsigned char *)card->uuid.bytes);
    int integrated = 0;
    driver.device_attribute(&integrated, CU_DEVICE_ATTRIBUTE_INTEGRATED, card->device);
    card->spills = integrated || access("/dev/dxg", F_OK) == 0; /* WSL2 */
    card->limit = min(size_resolve(card->settings.limit, card->total, 0), card->total);

    size_t size = card->limit ? card->limit : card->total;
    size_t usual = card->spills && !card->limit ? 0 : budget_default_reserve(size);
    card->wanted = min(settings_reserve(&card->settings, size, usual), size / 2);
    if (card_is_observed(card)) {
        card->trial = (struct budget_terms){
            .total = size, .wanted = card->wanted, .total_mode = card->settings.total};
        card->limit = card->wanted = 0;
    }
    return true;
}

struct size card_limit_setting(CUdevice device, size_t total)
{
    if (!settings_may_limit(settings()))
        return (struct size){0};
    bool differs = settings()->by_card & 1U << SETTING_LIMIT;
    struct card *card = differs && driver_ready() ? calloc(1, sizeof *card) : NULL;
    if (!card)
        return settings()->limit;
    card->device = device;
    card->total = total;
    choose_settings(card);
    struct size limit = card->settings.limit;
    free(card);
    return limit;
}

static struct card *make(CUdevice device)
{
    struct card *card = calloc(1, sizeof *card);
    if (!card) {
        shortage_note();
        return NULL;
    }
    card->device = device;
    if (!describe(card)) {
        free(card);
        return NULL;
    }
    return card;
}

struct card *card_of(CUdevice device)
{
    if (device < 0 || device >= CARDS_MAX || !driver_ready())
        return NULL;
    struct card *made = NULL;
    struct card *first = cards;
    do {
        for (struct card *card = first; card; card = card->next)
            if (card->device == device) {
                free(made);
                return card;
            }
        if (!made && !(made = make(device)))
            return NULL;
        made->next = first;
    } while (!atomic_compare_exchange_strong(&cards, &first, made));
    return made;
}

void card_await(struct card *card, const unsigned *count)
{
    if (!*count)
        return;
    uint64_t deadline = clock_ms() + AWAIT_MS;
    while (*count && condition_wait(&card->changed, &card->lock, deadline))
        continue;
}
