/* `steps STEP...` is a job put together on the command line. Each file here offers some steps. */
#pragma once

#include "tests/jobs/common/job.h"

struct step {
    const char *usage;                          /* "name", "name=VALUE" or "name[=VALUE]" */
    void (*run)(const char *value);             /* "" when there is none */
    enum { STEP_ON_CARD, STEP_ANYWHERE } place; /* on the card: card 0, unless one was chosen */
    const char *help;
};

/* Each table ends with an entry of zeroes. */
extern const struct step steps_card[], steps_memory[], steps_libraries[], steps_kernels[],
    steps_process[];

/* Steps run one after another, so nothing here needs a lock. */
extern struct steps_state {
    bool by_driver;     /* allocate and query through the driver's API, not the runtime's */
    void *scratch;      /* LIBRARIES_SCRATCH pinned bytes; NULL until a card is in use */
    size_t last_size;   /* of the latest request */
    size_t block_count; /* of those that `free` can free */
} steps;

/* Gives the job a context on card 0 if it has none. */
void steps_need_card(void);

/* Free and total, as the API in use shows them. */
struct card_memory steps_shown(void);

/* Reads a SIZE of `steps --help`, and a whole number. */
size_t steps_size(const char *text);
int steps_number(const char *text);
