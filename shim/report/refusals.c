#include "shim/report/refusals.h"

#include "shim/base/size.h"

/* No job that needed a larger block makes do with one of this size. */
#define CRUMB_MAX (64 * MiB)

void refusals_add(struct refusals *refusals, struct refusal refusal)
{
    const struct refusal *before = &refusals->latest;
    refusal.probe = refusal.bytes <= CRUMB_MAX && before->bytes &&
                    (refusal.bytes < before->bytes || before->probe);
    bool is_owed = refusal.withheld && refusal.last_try;
    if (is_owed && refusals->withheld.bytes)
        refusal.since_ms = refusals->withheld.since_ms;
    else if (before->bytes == refusal.bytes && before->last_try)
        refusal.since_ms = before->since_ms;
    else
        refusal.since_ms = refusal.ms;
    refusals->latest = refusal;

    /* Letting such a job through would only move its refusal to the end of the card, and leave the
     * libraries nothing. */
    if (refusal.probe)
        refusals->withheld.bytes = 0;
    else if (is_owed)
        refusals->withheld = refusal;
}
