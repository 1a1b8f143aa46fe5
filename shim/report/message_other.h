/* The rest of a message, after "... failed with ...: ", for a cause other than the card's memory.
 */
#pragma once

#include "shim/report/draft.h"

void message_other(const struct draft *draft);
