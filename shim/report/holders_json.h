/* The part of a card's report that says which code took the memory. */
#pragma once

#include "shim/report/json.h"
#include "shim/stacks/holders.h"

/* Writes the members `frames` and `holders`. Needs the report's lock. */
void holders_json(struct json *json, const struct holder_list *list);
