#include "tests/unit/budgets.h"

#include <stdlib.h>

struct budget_terms terms_for(size_t total_mib)
{
    size_t total = total_mib * MiB;
    return (struct budget_terms){.total = total, .wanted = budget_default_reserve(total)};
}

struct budget started(struct budget_terms terms, size_t taken_mib)
{
    struct budget budget;
    budget_start(&budget, terms, terms.total - taken_mib * MiB, 0);
    return budget;
}

struct budget filled(void)
{
    struct budget budget = started(terms_for(16384), 300);
    job_takes(&budget, budget_offer(&budget));
    return budget;
}

void job_takes(struct budget *budget, size_t bytes)
{
    budget_update(budget, budget->spare - bytes, budget->live + bytes);
}

void job_frees(struct budget *budget, size_t bytes)
{
    budget_update(budget, budget->spare + bytes, budget->live - bytes);
}

void other_takes(struct budget *budget, size_t bytes)
{
    budget_update(budget, budget->spare - bytes, budget->live);
}

void other_frees(struct budget *budget, size_t bytes)
{
    budget_update(budget, budget->spare + bytes, budget->live);
}

size_t random_up_to(unsigned *seed, size_t bytes)
{
    return (size_t)rand_r(seed) % (bytes / MiB + 1) * MiB;
}
