/*
 * Seeded random jobs against a model, which is a plain array of what the job owns. Even runs use
 * whole blocks and odd ones an arena. The pool's own checker runs after every step as well.
 */
#include "tests/unit/pool_caller.h"
#include "tests/unit/unit.h"

#include <search.h>
#include <stdlib.h>

enum { SLOTS = 96, STEPS = 4000 };
#define ARENA (128 * MiB)

/* The host's allocator. check uses it too, so it fails only while a job runs. */

static struct {
    long until_failure; /* negative: never */
    bool stays_failed;
    unsigned failures;
    long allocations; /* not yet freed */
} host = {.until_failure = -1};

static bool host_fails(void)
{
    if (host.until_failure < 0 || host.until_failure-- > 0)
        return false;
    host.until_failure = host.stays_failed ? 0 : -1;
    host.failures++;
    return true;
}

typedef int comparison(const void *, const void *);
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void __real_free(void *memory);
void *__real_tsearch(const void *key, void **root, comparison *compare);

static void *counted(void *memory)
{
    host.allocations += memory != NULL;
    return memory;
}

void *__wrap_malloc(size_t size)
{
    return host_fails() ? NULL : counted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return host_fails() ? NULL : counted(__real_calloc(count, size));
}

void __wrap_free(void *memory)
{
    host.allocations -= memory != NULL;
    __real_free(memory);
}

void *__wrap_tsearch(const void *key, void **root, comparison *compare)
{
    return host_fails() ? NULL : __real_tsearch(key, root, compare);
}

/* The model */

struct slot {
    struct pool_span span; /* the size asked for */
    struct pool_ticket ticket;
    enum { EMPTY, LIVE, FREEING, DEFERRED } state;
    bool pinned;
};

static struct slot slots[SLOTS];
static struct caller *c;
static unsigned short seed[3];

static size_t below(size_t bound)
{
    return (size_t)nrand48(seed) % bound;
}

static size_t aligned(size_t size)
{
    return (size + POOL_ALIGNMENT - 1) / POOL_ALIGNMENT * POOL_ALIGNMENT;
}

/* Half are from a few sizes, which churn; the rest are of any scale. */
static size_t random_size(void)
{
    static const size_t usual[] = {1, 512, 1000, 70000, MiB, MiB + 1, 3 * MiB, 20 * MiB};
    return below(2) ? usual[below(sizeof usual / sizeof *usual)] : 1 + below(64U << below(21));
}

static void allocate(struct slot *slot)
{
    struct pool_span span = {.size = random_size()};
    unsigned failures = host.failures;
    span.address = caller_alloc(c, span.size);
    if (!span.address) {
        EXPECT(host.failures > failures);
        return;
    }
    const struct pool_span *home = caller_driver_find(c, span.address);
    EXPECT(span.address % POOL_ALIGNMENT == 0);
    EXPECT(home && span.address + span.size <= home->address + home->size);
    EXPECT(c->arena || (span.address == home->address && home->size <= 2 * pool_round(span.size)));
    for (const struct slot *other = slots; other < slots + SLOTS; other++)
        EXPECT(other->state == EMPTY || span.address >= other->span.address + other->span.size ||
               other->span.address >= span.address + span.size);
    *slot = (struct slot){.state = LIVE, .span = span};
}

/* Now and then the driver refuses, unless the host might then lose the block's record. */
static void release(struct slot *slot)
{
    bool refused = host.until_failure < 0 && below(16) == 0;
    if (refused)
        pool_free_cancel(c->pool, &slot->ticket);
    else
        caller_driver_free(c, slot->ticket.release);
    slot->state = refused && !c->arena ? LIVE : EMPTY;
}

static void begin_free(struct slot *slot)
{
    enum pool_free answer = pool_free_begin(c->pool, slot->span.address, &slot->ticket);
    EXPECT(answer == POOL_FREE_WAIT || (answer == POOL_FREE_RELEASE && !c->arena));
    slot->state = FREEING;
    if (answer == POOL_FREE_RELEASE)
        release(slot);
}

static void end_free(struct slot *slot)
{
    size_t way = below(16);
    if (way == 0) {
        pool_free_cancel(c->pool, &slot->ticket);
        slot->state = LIVE;
    } else if ((way == 1 ? pool_free_drop : pool_free_finish)(c->pool, &slot->ticket) ==
               POOL_FREE_RELEASE) {
        release(slot);
    } else {
        EXPECT(c->arena || (way != 1 && !slot->pinned));
        slot->state = way == 1 ? DEFERRED : EMPTY;
    }
}

static void advance(struct slot *slot)
{
    struct pool_ticket second;
    if (slot->state == FREEING || slot->state == DEFERRED)
        EXPECT(pool_free_begin(c->pool, slot->span.address, &second) == POOL_FREE_INVALID);
    if (slot->state == EMPTY)
        allocate(slot);
    else if (slot->state == LIVE)
        begin_free(slot);
    else if (slot->state == FREEING)
        end_free(slot);
}

static void reclaim(void)
{
    pool_reclaim(c->pool, pool_deferred_mark(c->pool));
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++)
        if (slot->state == DEFERRED)
            slot->state = EMPTY;
}

/* Looks up, or pins, a pointer in or just outside what the slot holds or once held. */
static void look_near(const struct slot *near, bool pin)
{
    uint64_t edges[] = {0, near->span.size, below(near->span.size + 1)};
    uint64_t address = near->span.address + edges[below(3)] - below(2);
    enum pool_place expected = caller_driver_find(c, address) ? POOL_VACANT : POOL_OUTSIDE;
    struct pool_span owner = {0};
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        if ((slot->state == LIVE || slot->state == FREEING) &&
            address - slot->span.address < slot->span.size) {
            expected = c->arena ? POOL_SUB_BLOCK : POOL_WHOLE;
            owner = slot->span;
            slot->pinned |= pin;
        }
    }
    struct pool_span found = {0};
    EXPECT(pool_find(c->pool, address, &found) == expected);
    EXPECT(found.address == owner.address && found.size == owner.size);
    EXPECT(!pin || pool_pin(c->pool, address) == expected);
}

static void expect_within_cap(void)
{
    size_t peak = c->counts->peak_asked;
    size_t cap = peak + (peak / 4 > 64 * MiB ? peak / 4 : 64 * MiB);
    EXPECT(c->arena || c->counts->idle == 0 || c->held <= cap);
}

static void compare_counts(void)
{
    struct pool_counts model = {0};
    for (const struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        if (slot->state == EMPTY)
            continue;
        size_t charged =
            c->arena ? aligned(slot->span.size) : caller_driver_find(c, slot->span.address)->size;
        model.blocks++;
        model.live += charged;
        model.asked += slot->state == DEFERRED ? 0 : slot->span.size;
        model.deferred += slot->state == DEFERRED ? charged : 0;
    }
    EXPECT(c->counts->blocks == model.blocks);
    EXPECT(c->counts->live == model.live);
    EXPECT(c->counts->asked == model.asked);
    EXPECT(c->counts->deferred == model.deferred);
    caller_check(c);
}

static void step(void)
{
    struct slot *slot = &slots[below(SLOTS)];
    size_t choice = below(400);
    if (choice == 0)
        caller_evict(c, POOL_EVICT_IDLE);
    else if (choice < 3)
        pool_keep_idle(c->pool, below(4) > 0);
    else if (choice < 6)
        caller_wait(c, below(POOL_LINGER_MS / 2));
    else if (choice < 10)
        reclaim();
    else if (choice < 30)
        look_near(slot, choice < 14);
    else
        advance(slot);
    compare_counts();
}

static void run_job(int run, int steps, long failing_allocation)
{
    seed[0] = seed[1] = seed[2] = (unsigned short)run;
    long allocations = host.allocations;
    c = caller_start(run % 2 ? ARENA : 0);
    host.until_failure = failing_allocation;
    for (int i = 0; i < steps; i++) {
        step();
        if (failing_allocation < 0)
            expect_within_cap();
    }
    host.until_failure = -1;

    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        while (slot->state == LIVE || slot->state == FREEING)
            advance(slot);
        slot->span = (struct pool_span){0};
    }
    reclaim();
    EXPECT(pool_largest_fit(c->pool) == (c->arena ? ARENA : 0));
    caller_end(c);
    EXPECT(host.allocations == allocations);
}

TEST_LOOP(a_random_job_agrees_with_the_model_after_every_step, 24)
{
    run_job(_i, STEPS, -1);
    EXPECT(host.failures == 0);
}

TEST_LOOP(any_host_allocation_may_fail_once_or_from_then_on, 4)
{
    host.stays_failed = _i >= 2;
    long nth = 0;
    do {
        host.failures = 0;
        run_job(_i, 3 * SLOTS, nth++);
    } while (host.failures);
    ck_assert_int_gt(nth, SLOTS / 2);
}

TEST(without_host_memory_there_is_no_pool)
{
    host.until_failure = 0;
    EXPECT(pool_create(GiB) == NULL);
    pool_destroy(NULL);
}

/* Patterns that make other caches grow without bound */

static size_t rising(size_t i)
{
    return 1 + i * 40000;
}

static size_t alternating(size_t i)
{
    return i % 2 ? 100 * MiB : 3 * KiB;
}

static size_t never_repeating(size_t i)
{
    /* A multiplier prime to the modulus visits every remainder once. */
    return 1 + i * 2654435761U % (128 * MiB);
}

/*
 * Time is bounded with the number of records, since no operation walks further than that; and the
 * records are bounded if the pool has stopped asking the host for memory.
 */
TEST_LOOP(rising_alternating_and_unique_sizes_make_nothing_grow, 6)
{
    enum { LIVE_AT_ONCE = 4, REQUESTS = 8000 };
    size_t (*const patterns[])(size_t) = {rising, alternating, never_repeating};
    uint64_t live[LIVE_AT_ONCE] = {0};
    long allocations = host.allocations;
    c = caller_start(_i % 2 ? ARENA : 0);
    for (size_t i = 0; i < REQUESTS; i++) {
        if (live[i % LIVE_AT_ONCE])
            caller_free(c, live[i % LIVE_AT_ONCE]);
        live[i % LIVE_AT_ONCE] = caller_alloc(c, patterns[_i / 2](i));
        expect_within_cap();
        EXPECT(c->held <= ARENA + 2 * c->counts->peak_live);
        EXPECT(host.allocations - allocations < 8);
    }
}
