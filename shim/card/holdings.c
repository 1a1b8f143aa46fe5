#include "shim/card/holdings.h"

#include <stdlib.h>

/* Device addresses share their low bits, so take the high half of a product. */
#define HASH_FUNCTION(key, length, hash) \
    ((hash) = (unsigned)((((const struct holding_key *)(key))->value * 0x9e3779b97f4a7c15U) >> 32))
#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct holding {
    struct receipt receipt;
    size_t bytes; /* for a mapping its length, which is not counted */
    enum library library;
    unsigned references;
    const void *owner;
    struct receipt physical; /* what a mapping maps */
    UT_hash_handle hh;
};

static struct holding *find(const struct holdings *holdings, struct holding_key key)
{
    struct holding *holding;
    HASH_FIND(hh, holdings->table, &key, sizeof key, holding);
    return holding;
}

static struct holding *redeem(const struct holdings *holdings, struct receipt receipt)
{
    struct holding *holding = find(holdings, receipt.key);
    return holding && holding->receipt.serial == receipt.serial ? holding : NULL;
}

static size_t counted(const struct holding *holding)
{
    return holding->receipt.key.kind == HOLDING_MAPPING ? 0 : holding->bytes;
}

static size_t erase(struct holdings *holdings, struct holding *holding)
{
    size_t jobs = holding->library == LIBRARY_NONE ? counted(holding) : 0;
    holdings->bytes[holding->library] -= counted(holding);
    HASH_DEL(holdings->table, holding); /* NOLINT(clang-analyzer-unix.Malloc): uthash unlinks it */
    free(holding);
    return jobs;
}

static bool insert(struct holdings *holdings, struct holding value)
{
    struct holding *stale = find(holdings, value.receipt.key);
    if (stale)
        erase(holdings, stale);
    struct holding *holding = malloc(sizeof *holding);
    if (!holding)
        return false;
    *holding = value;
    holding->receipt.serial = ++holdings->last_serial;
    holding->references = 1;
    HASH_ADD(hh, holdings->table, receipt.key, sizeof holding->receipt.key, holding);
    if (!holding->hh.tbl) {
        free(holding);
        return false;
    }
    holdings->bytes[holding->library] += counted(holding);
    return true;
}

void holdings_add(struct holdings *holdings, struct holding_key key, size_t bytes,
                  enum library library, const void *owner)
{
    insert(holdings, (struct holding){
                         .receipt.key = key, .bytes = bytes, .library = library, .owner = owner});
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

size_t holdings_drop(struct holdings *holdings, struct receipt receipt)
{
    struct holding *holding = redeem(holdings, receipt);
    return holding && --holding->references == 0 ? erase(holdings, holding) : 0;
}

void holdings_map(struct holdings *holdings, struct receipt physical, uint64_t address, size_t size)
{
    struct holding mapping = {
        .receipt.key = holding_key(HOLDING_MAPPING, address), .bytes = size, .physical = physical};
    if (insert(holdings, mapping))
        holdings_retain(holdings, physical);
}

static size_t unmap(struct holdings *holdings, struct holding *mapping)
{
    struct receipt physical = mapping->physical;
    erase(holdings, mapping);
    return holdings_drop(holdings, physical);
}

static struct holding *first_mapping_in(const struct holdings *holdings, uint64_t start,
                                        uint64_t end)
{
    struct holding *first = find(holdings, holding_key(HOLDING_MAPPING, start));
    if (first)
        return first;
    /* The range also covers another card's memory, or the host's. */
    for (struct holding *h = holdings->table; h; h = h->hh.next) {
        struct holding_key key = h->receipt.key;
        if (key.kind == HOLDING_MAPPING && key.value >= start && key.value < end) {
            first = h;
            end = key.value;
        }
    }
    return first;
}

size_t holdings_unmap(struct holdings *holdings, uint64_t address, size_t size)
{
    size_t freed = 0;
    uint64_t end = address + size;
    struct holding *mapping;
    while (address < end && (mapping = first_mapping_in(holdings, address, end))) {
        address = mapping->receipt.key.value + mapping->bytes;
        freed += unmap(holdings, mapping);
    }
    return freed;
}

void holdings_forget(struct holdings *holdings, const void *owner)
{
    struct holding *holding;
    struct holding *next;
    HASH_ITER(hh, holdings->table, holding, next) {
        if (holding->owner == owner)
            erase(holdings, holding);
    }
}
