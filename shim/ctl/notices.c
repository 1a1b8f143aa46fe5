#include "shim/ctl/notices.h"

#include "shim/base/clock.h"
#include "shim/base/size.h"
#include "shim/ctl/json.h"
#include "shim/ctl/uuid.h"
#include "shim/report/snapshot.h"
#include "shim/rules/claims.h"
#include "shim/share/board.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Anyone may name a file after a card. Eight cards in seven slices each are far short of this. */
enum { MOST_CARDS = 256 };

struct cards {
    unsigned char uuids[MOST_CARDS][RECORD_UUID_BYTES];
    size_t count;
};

/* False if there is no room for it. */
static bool add_card(struct cards *cards, const unsigned char *uuid)
{
    for (size_t i = 0; i < cards->count; i++)
        if (memcmp(cards->uuids[i], uuid, RECORD_UUID_BYTES) == 0)
            return true;
    if (cards->count == MOST_CARDS)
        return false;
    memcpy(cards->uuids[cards->count++], uuid, RECORD_UUID_BYTES);
    return true;
}

/* False if some may be missing. */
static bool find_cards(const char *state, struct cards *cards)
{
    DIR *directory = opendir(*state ? state : RECORD_DEFAULT_STATE);
    if (!directory)
        return false;
    bool whole = true;
    for (struct dirent *entry; whole && (entry = readdir(directory));) {
        unsigned char uuid[RECORD_UUID_BYTES];
        if (strncmp(entry->d_name, BOARD_PREFIX, strlen(BOARD_PREFIX)) == 0 &&
            uuid_parse(entry->d_name + strlen(BOARD_PREFIX), uuid))
            whole = add_card(cards, uuid);
    }
    closedir(directory);
    return whole;
}

static void print_members(const struct notices *notices, const struct notice *notice)
{
    uint64_t now = clock_ms();
    json_print_number("uid", notice->uid);
    json_print_number("pid", notice->pid);
    json_print_name("command", notice->command);
    json_print_number("claimed", claim_outstanding(notices, notice));
    if (notice->claim_state == CLAIM_QUEUED) {
        bool stopped = minus(now, notice->renewed_ms) >= CLAIM_STALE_MS;
        json_print_number("need", notice->need);
        json_print_number("place", stopped ? 0 : claims_ahead(notices, notice, now) + 1);
    }
    if (notice->waiting_ms) {
        json_print_number("waiting_ms", minus(now, notice->waiting_ms));
        json_print_number("asked", notice->asked);
    }
    if (notice->idle_ms)
        json_print_number("idle_ms", minus(now, notice->idle_ms));
}

int notices_print(const char *state)
{
    struct cards cards = {0};
    bool whole = find_cards(state, &cards);
    size_t printed = 0;
    fputs("{\"notices\": [", stdout);
    for (size_t card = 0; card < cards.count; card++) {
        struct board board;
        struct notices notices;
        board_init(&board, state, cards.uuids[card]);
        whole &= board_read(&board, &notices) == 0;
        for (size_t i = 0; i < notices.count; i++) {
            printf("%s\n{\"card\": \"%s\"", printed++ ? "," : "",
                   uuid_format(cards.uuids[card]).text);
            print_members(&notices, &notices.list[i]);
            fputs("}", stdout);
        }
        free(notices.list);
    }
    printf("], \"whole\": %s}\n", whole ? "true" : "false");
    return 0;
}
