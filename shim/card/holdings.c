#include "shim/card/holdings.h"

#include <stdlib.h>
#include <string.h>

/* Device addresses share their low bits, so take the high half of a product. */
#define HASH_FUNCTION(key, length, hash) \
    ((hash) = (unsigned)((((const struct holding_key *)(key))->value * 0x9e3779b97f4a7c15U) >> 32))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>
#include <utlist.h>

struct holding {
    struct receipt receipt;
    size_t bytes;
    size_t *account;
    unsigned references;
    const void *owner;
    struct holder *holder; /* or NULL */
    UT_hash_handle hh;     /* its `tbl` is NULL in one that is unhashed */
    struct holding *next;  /* among the unhashed */
};

static _Atomic uint64_t last_serial;

static struct holding *find(const struct holdings *holdings, struct holding_key key)
{
    struct holding *holding;
    HASH_FIND(hh, holdings->table, &key, sizeof key, holding);
    for (struct holding *other = holdings->unhashed; other && !holding; other = other->next)
        if (memcmp(&other->receipt.key, &key, sizeof key) == 0)
            holding = other;
    return holding;
}

static struct holding *redeem(const struct holdings *holdings, struct receipt receipt)
{
    struct holding *holding = find(holdings, receipt.key);
    return holding && holding->receipt.serial == receipt.serial ? holding : NULL;
}

static void erase(struct holdings *holdings, struct holding *holding)
{
    *holding->account -= holding->bytes;
    if (holding->holder)
        holders_remove(&holdings->holders, holding->holder, holding->bytes);
    if (holdings->table && holding->hh.tbl)
        HASH_DEL(holdings->table, holding); /* NOLINT(clang-analyzer-unix.Malloc): it unlinks it */
    else
        LL_DELETE(holdings->unhashed, holding);
    free(holding);
}

bool holdings_prepare(struct holdings *holdings)
{
    if (!holdings->spare)
        holdings->spare = malloc(sizeof *holdings->spare);
    return holdings->spare;
}

void holdings_add(struct holdings *holdings, struct holding_key key, size_t bytes, size_t *account,
                  const void *owner)
{
    struct holding *stale = find(holdings, key);
    if (stale)
        erase(holdings, stale);
    struct holding *holding = malloc(sizeof *holding);
    if (!holding) {
        holding = holdings->spare;
        holdings->spare = NULL;
    }
    if (!holding)
        return;
    *holding = (struct holding){{key, ++last_serial}, bytes, account, 1, owner, NULL, {0}, NULL};
    HASH_ADD(hh, holdings->table, receipt.key, sizeof holding->receipt.key, holding);
    if (!holding->hh.tbl)
        LL_PREPEND(holdings->unhashed, holding);
    *account += bytes;
}

void holdings_attribute(struct holdings *holdings, struct holding_key key,
                        const struct requester *requester)
{
    struct holding *holding = requester->stack ? find(holdings, key) : NULL;
    if (holding && !holding->holder)
        holding->holder = holders_add(&holdings->holders, requester, holding->bytes);
}

struct receipt holdings_find(const struct holdings *holdings, struct holding_key key)
{
    const struct holding *holding = find(holdings, key);
    return holding ? holding->receipt : (struct receipt){0};
}

void holdings_retain(struct holdings *holdings, struct receipt receipt)
{
    struct holding *holding = redeem(holdings, receipt);
    if (holding)
        holding->references++;
}

bool holdings_drop(struct holdings *holdings, struct receipt receipt)
{
    struct holding *holding = redeem(holdings, receipt);
    bool last = holding && --holding->references == 0;
    if (last)
        erase(holdings, holding);
    return last;
}

void holdings_forget(struct holdings *holdings, const void *owner)
{
    struct holding *holding;
    struct holding *next;
    HASH_ITER(hh, holdings->table, holding, next) {
        if (holding->owner == owner)
            erase(holdings, holding);
    }
    LL_FOREACH_SAFE(holdings->unhashed, holding, next) {
        if (holding->owner == owner)
            erase(holdings, holding);
    }
}
