#include "shim/report/refusals.h"

#include "shim/base/size.h"

/* No job that needed a larger block makes do with one of this size. */
#define CRUMB_MAX (64 * MiB)

/* A job that is lent a crumb when it asks again goes on until the loan is used up. */
enum { PROBE_GAP_MS = 5000 };

void refusals_add(struct refusals *refusals, struct refusal refusal)
{
    const struct refusal *before = &refusals->latest;
    bool probes_on = before->probe && (before->bytes || refusal.ms < before->ms + PROBE_GAP_MS);
    refusal.probe = refusal.bytes <= CRUMB_MAX && (refusal.bytes < before->bytes || probes_on);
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
