/* The part of a card's reserve that is really allocated, in chunks.
 *
 * A chunk is an unmapped cuMemCreate handle, whose release waits for no kernel. Where the driver
 * has none, or they take no memory until they are mapped, it is plain cuMemAlloc memory. */
#pragma once

#include "shim/card/gate.h"

/* ---- With the card locked. These keep its `free` up to date. ---- */

/* Holds up to `target` bytes, as far as the gate, the neighbours, the driver and the limit allow.
 */
void reserve_grow(struct card *card, size_t target);

/* Lets go of chunks until at most `target` bytes are held, but of none that would need a wait. */
void reserve_release(struct card *card, size_t target);

/* Drops the plain chunks that ended with `owner`. */
void reserve_forget(struct card *card, const struct context *owner);

/* ---- With no lock held ---- */

/* Does the same for plain chunks, whose free waits for the device. Says whether any went. */
bool reserve_free_plain(struct card *card, size_t target, enum gate_work work);
