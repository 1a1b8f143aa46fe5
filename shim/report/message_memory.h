/* The rest of a message, after "... failed with ...: ", for a call that lacked the card's memory.
 */
#pragma once

#include "shim/report/draft.h"

void message_memory(const struct draft *draft);
