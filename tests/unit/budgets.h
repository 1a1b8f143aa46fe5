/* Budgets in known states, for the tests of shim/rules. These tests keep nothing from one to the
 * next, as `make mutations` runs them all in one process. */
#pragma once

#include "shim/rules/budget.h"
#include "tests/unit/unit.h"

#define assert_mib(bytes, mib) ck_assert_uint_eq((bytes), (mib)*MiB)

/* With the default reserve and no setting. */
struct budget_terms terms_for(size_t total_mib);

/* The job holds nothing yet. */
struct budget started(struct budget_terms terms, size_t taken_mib);

/* A 16 GiB card whose job has taken all that it was offered, leaving a reserve of 1 GiB. */
struct budget filled(void);

void job_takes(struct budget *budget, size_t bytes);
void job_frees(struct budget *budget, size_t bytes);

/* A library or a neighbour. */
void other_takes(struct budget *budget, size_t bytes);
void other_frees(struct budget *budget, size_t bytes);

/* A whole number of MiB. */
size_t random_up_to(unsigned *seed, size_t bytes);
