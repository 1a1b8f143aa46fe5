/* cusim-card: the cards of CUSIM_STATE from outside, or a neighbour that takes their memory. */
#include "tests/sim/driver/cards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int show(void)
{
    putchar('[');
    for (int card = 0; card < config.cards; card++) {
        char uuid[UUID_TEXT_SIZE];
        config_uuid_text(card, uuid);
        printf(
            "%s{\"uuid\": \"%s\", \"total\": %zu, \"free\": %zu, \"peak\": %zu, \"processes\": {",
            card ? ",\n " : "", uuid, config.total[card], cards_free(card), cards_peak(card));
        struct holder holders[MAX_SEATS];
        for (int i = 0, count = cards_holders(card, holders); i < count; i++)
            printf("%s\"%d\": %zu", i ? ", " : "", holders[i].pid, holders[i].bytes);
        fputs("}}", stdout);
    }
    puts("]");
    return EXIT_SUCCESS;
}

static int hold(int card, size_t bytes, bool all_but)
{
    cards_join();
    if (all_but) {
        size_t free = cards_free(card);
        bytes = bytes > config.unusable ? bytes : config.unusable;
        bytes = free > bytes ? free - bytes : 0;
    }
    if (!cards_take(card, bytes)) {
        fprintf(stderr, "cusim-card: only %zu MiB are free\n", cards_free(card) / MIB);
        return EXIT_FAILURE;
    }
    printf("holding %zu MiB\n", bytes / MIB);
    fflush(stdout);
    getchar();
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    cards_open();
    if (argc == 2 && !strcmp(argv[1], "show"))
        return show();
    if (argc == 4 && (!strcmp(argv[1], "take") || !strcmp(argv[1], "leave"))) {
        char *size_end, *card_end;
        size_t bytes = strtoull(argv[2], &size_end, 10) * MIB;
        long card = strtol(argv[3], &card_end, 10);
        if (!*size_end && !*card_end && card >= 0 && card < config.cards)
            return hold((int)card, bytes, !strcmp(argv[1], "leave"));
    }
    fputs("usage: cusim-card show            the cards as JSON, in bytes\n"
          "       cusim-card take MIB CARD   hold that much until a line or the end of stdin\n"
          "       cusim-card leave MIB CARD  the same with all that is free but that much\n",
          stderr);
    return 2;
}
