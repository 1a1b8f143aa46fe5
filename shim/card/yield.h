/* Keeping memory only while no neighbour asks for it. These need the card locked. */
#pragma once

#include "shim/card/card.h"

/* Call it before keeping a reserve or an idle block. It lets the neighbours know that there is
 * something to ask for, and says whether it may be kept. */
bool card_may_keep(struct card *card);

/* After the bell has rung: whether this process is to let go of all that it keeps. */
bool card_is_asked(struct card *card);

/* Keeps nothing for a moment, so that what is let go can be used. */
void card_pause(struct card *card);
bool card_is_paused(const struct card *card);

/* Lets the neighbours know, if all that they asked for has now gone. */
void card_finish_yielding(struct card *card);
