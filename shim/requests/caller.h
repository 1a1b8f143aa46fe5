/* Looking a caller up in the table, given what is now true of the process. */
#pragma once

#include "shim/card/card.h"

/* A library has made a handle, on any card. */
extern atomic_bool process_has_handle;

/* These may ask the loader, so hold no lock. */
struct treatment treatment_of_request(enum caller caller, const struct card *card);
struct treatment treatment_of_query(enum caller caller, const struct card *card);
