/* The part of a card's reserve that is really allocated, in chunks.
 *
 * A chunk is an unmapped cuMemCreate handle, whose release waits for no kernel. Where the driver
 * has none, or they take no memory until they are mapped, it is plain cuMemAlloc memory. The card's
 * lock guards this, and both changes keep the card's `free` up to date. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct card;
struct context;

enum {
    RESERVE_PARTS = 8,   /* a chunk is at most this part of the reserve */
    RESERVE_CHUNKS = 48, /* refills come in small pieces */
};

enum reserve_method { RESERVE_UNTRIED, RESERVE_PHYSICAL, RESERVE_PLAIN };

struct chunk {
    uint64_t handle; /* or address */
    size_t size;
    struct context *owner; /* of plain memory */
};

struct reserve {
    enum reserve_method method;
    size_t held;
    size_t count;
    struct chunk chunks[RESERVE_CHUNKS];
};

/* Holds up to `target` bytes, as far as the driver and the limit allow. `current` is the thread's
 * context, on this card. */
void reserve_grow(struct context *current, size_t target);

/* Lets go of chunks until at most `target` bytes are held, if that is safe now. May unlock. */
void reserve_shrink(struct card *card, size_t target);

/* Drops the plain chunks that ended with `owner`. */
void reserve_forget(struct reserve *reserve, const struct context *owner);
