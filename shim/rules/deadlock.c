#include "shim/rules/deadlock.h"

#include "shim/base/size.h"

#include <stdbool.h>

/* One that holds nothing is in nobody's way. */
static bool waits_and_holds(const struct notice *notice)
{
    return notice->waiting_ms && notice->holds;
}

size_t deadlock_waiters_hold(const struct notices *notices, uint64_t except)
{
    size_t sum = 0;
    for (size_t i = 0; i < notices->count; i++)
        if (waits_and_holds(&notices->list[i]) && notices->list[i].id != except)
            sum += min(notices->list[i].holds, SIZE_LARGEST);
    return sum;
}

static bool would_free_another(const struct notices *notices, const struct notice *one)
{
    for (size_t i = 0; i < notices->count; i++) {
        const struct notice *other = &notices->list[i];
        if (other != one && waits_and_holds(other) && other->lacks <= one->holds)
            return true;
    }
    return false;
}

static bool holds_less(const struct notice *one, const struct notice *other)
{
    return one->holds != other->holds ? one->holds < other->holds : one->id < other->id;
}

/* The smallest whose end lets another go on. If no one end would, the largest does most for them.
 */
const struct notice *deadlock_victim(const struct notices *notices)
{
    const struct notice *smallest = NULL;
    const struct notice *largest = NULL;
    size_t stuck = 0;
    for (size_t i = 0; i < notices->count; i++) {
        const struct notice *notice = &notices->list[i];
        if (!waits_and_holds(notice))
            continue;
        if (!notice->lacks)
            return NULL;
        stuck++;
        if (!largest || holds_less(largest, notice))
            largest = notice;
        if ((!smallest || holds_less(notice, smallest)) && would_free_another(notices, notice))
            smallest = notice;
    }
    if (stuck < 2)
        return NULL;
    return smallest ? smallest : largest;
}
