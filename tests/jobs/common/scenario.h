/* A program made of named scenarios: `PROGRAM NAME` runs one, and `PROGRAM --list` prints each
 * name with its claim. Including this header brings main() with it.
 *
 * A scenario passes by returning. Its output must be the same on every run, because runs are
 * compared; only lines from scenario_remark may differ. */
#pragma once

#include "tests/jobs/common/job.h"

struct scenario {
    const char *name;
    const char *claim; /* NULL for a role */
    void (*run)(void);
    struct scenario *next;
};

void scenario_register(struct scenario *scenario);

#define SCENARIO(name, claim)                                      \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        static struct scenario entry = {#name, claim, name, NULL}; \
        scenario_register(&entry);                                 \
    }                                                              \
    static void name(void)

/* What a scenario's second process does: started by name like any other, but not listed. */
#define ROLE(name) SCENARIO(name, NULL)

/* Prints a line that starts with "# ". */
void scenario_remark(const char *format, ...) __attribute__((format(printf, 1, 2)));
