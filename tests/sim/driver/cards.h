/*
 * The cards' memory, as all processes on the machine share it.
 *
 * Each process counts its own bytes in a seat of the state file, and holds a file lock that says it
 * is alive. Nothing here waits for another process, so one may be stopped or killed at any instant.
 * Cards are numbered as in CUSIM_CARDS. One thread at a time may call the functions that change.
 */
#pragma once

#include "tests/sim/driver/config.h"

enum { MAX_SEATS = 256 };

/* Opens the state for reading. cards_join also takes a seat, which changing it needs. */
void cards_open(void);
void cards_join(void);

/* Firm memory pushes evictable memory aside, so only other firm memory can make this fail. */
bool cards_take(int card, size_t bytes);
void cards_give(int card, size_t bytes);

/* Asks for this process to have that much managed memory on the card. Returns how much fits. */
size_t cards_set_evictable(int card, size_t bytes);

size_t cards_free(int card);
size_t cards_own(int card);
size_t cards_peak(int card); /* the most firm memory ever in use, CUSIM_USED included */

struct holder {
    int pid;
    size_t bytes;
};

/* The living processes that hold memory on a card. Returns how many. */
int cards_holders(int card, struct holder holders[MAX_SEATS]);

/* What the driver and NVML both call a card. */
#define CARD_NAME "Simulated GPU"
#define CARD_BUS_FORMAT "0000:%02x:00.0" /* of the card's number plus one */
