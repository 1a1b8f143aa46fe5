#include "shim/stacks/holders.h"

#include <stdlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

_Static_assert(sizeof(struct requester) == sizeof(void *) + 2 * sizeof(int),
               "a key has no padding");

/* A peak visits no holder. Instead, each saves what it had at its first change after one. */
struct holder {
    struct requester requester;
    struct amount now, saved;
    uint64_t saved_for; /* which peak */
    UT_hash_handle hh;
};

static struct amount at_peak(const struct holders *holders, const struct holder *holder)
{
    return holder->saved_for == holders->peaks ? holder->saved : holder->now;
}

/* To take away, pass the negatives. */
static void change(struct holders *holders, struct holder *holder, uint64_t bytes, uint64_t blocks)
{
    holder->saved = at_peak(holders, holder);
    holder->saved_for = holders->peaks;
    holder->now.bytes += bytes;
    holder->now.blocks += blocks;
    if (!holder->requester.library)
        holders->job_bytes += bytes;
    if (holders->job_bytes >= holders->job_peak) {
        holders->job_peak = holders->job_bytes;
        holders->peaks++;
    }
}

struct holder *holders_add(struct holders *holders, const struct requester *requester, size_t bytes)
{
    struct holder *holder;
    HASH_FIND(hh, holders->table, requester, sizeof *requester, holder);
    if (!holder) {
        if (!(holder = calloc(1, sizeof *holder)))
            return NULL;
        holder->requester = *requester;
        HASH_ADD(hh, holders->table, requester, sizeof *requester, holder);
        if (!holder->hh.tbl) {
            free(holder);
            return NULL;
        }
    }
    change(holders, holder, bytes, 1);
    return holder;
}

void holders_remove(struct holders *holders, struct holder *holder, size_t bytes)
{
    change(holders, holder, -bytes, -1);
}

static uint64_t most(const struct listed_holder *holder)
{
    return max(holder->now.bytes, holder->at_peak.bytes);
}

/* While a list is being made, its places past HOLDERS_LISTED are one for each sum. */
static void fold(struct holder_list *list, const struct listed_holder *holder)
{
    struct requester requester = holder->requester;
    requester.stack = &stack_unrecorded;
    struct listed_holder *sum =
        &list->holders[HOLDERS_LISTED + requester.library * CALLER_COUNT + requester.caller];
    sum->requester = requester;
    sum->now.bytes += holder->now.bytes;
    sum->now.blocks += holder->now.blocks;
    sum->at_peak.bytes += holder->at_peak.bytes;
    sum->at_peak.blocks += holder->at_peak.blocks;
}

static void insert(struct holder_list *list, const struct listed_holder *holder)
{
    size_t place = list->count;
    while (place > 0 && most(&list->holders[place - 1]) < most(holder))
        place--;
    if (place == HOLDERS_LISTED || !holder->requester.stack->depth) {
        fold(list, holder);
        return;
    }
    if (list->count == HOLDERS_LISTED)
        fold(list, &list->holders[--list->count]);
    struct listed_holder *slot = &list->holders[place];
    memmove(slot + 1, slot, (list->count++ - place) * sizeof *slot);
    *slot = *holder;
}

void holders_list(const struct holders *holders, struct holder_list *list)
{
    list->count = 0;
    if (!holders->table)
        return;
    memset(list, 0, sizeof *list);
    for (const struct holder *holder = holders->table; holder; holder = holder->hh.next) {
        struct listed_holder listed = {holder->requester, holder->now, at_peak(holders, holder)};
        if (most(&listed))
            insert(list, &listed);
    }
    for (size_t i = HOLDERS_LISTED; i < sizeof list->holders / sizeof *list->holders; i++)
        if (most(&list->holders[i]))
            list->holders[list->count++] = list->holders[i];
}
