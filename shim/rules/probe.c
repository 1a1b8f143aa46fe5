#include "shim/rules/probe.h"

/* PyTorch rounds a large request up to pages, and takes a whole segment for a smaller one. */
#define PYTORCH_PAGE (2 * MiB)
#define PYTORCH_SEGMENT (20 * MiB)

static bool is_last_try(const struct probes *probes, size_t asked)
{
    return asked == probes->refused || asked == probes->floor;
}

static bool may_be_workspace(const struct probes *probes, size_t asked)
{
    return probes->workspace &&
           (asked <= PYTORCH_SEGMENT || asked - PYTORCH_PAGE < probes->workspace);
}

bool probe_is_likely(const struct probes *probes, const struct treatment *caller, size_t asked)
{
    return (caller->asks_again && !is_last_try(probes, asked)) ||
           (caller->tries_algorithms && may_be_workspace(probes, asked));
}

void probe_note_refusal(struct probes *probes, size_t asked)
{
    if (is_last_try(probes, asked)) {
        probes->refused = probes->floor = 0;
        return;
    }
    if (asked > probes->refused)
        probes->floor = probes->refused;
    probes->refused = asked;
}
