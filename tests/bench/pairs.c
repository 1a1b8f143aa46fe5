/*
 * The cost of a malloc and free pair among many live blocks of 40 sizes.
 *
 * Each batch frees 16 blocks picked at random, then asks for the same sizes in another order. Once
 * warm, no allocator needs the driver, so the figure is the allocator's own.
 */
#include "tests/bench/allocators/allocator.h"
#include "tests/bench/bench.h"

#include <malloc.h>
#include <pthread.h>
#include <stdint.h>

static const char usage[] = "pairs LIVE_BLOCKS PAIRS ROUNDS [CARDS]";

enum {
    SIZES = 40,
    BATCH = 16,
    /* Prime to BATCH, so that stepping by it visits a whole batch in a new order. */
    BATCH_STRIDE = 7,
    /* Enough for every size to have been freed, and asked for again, many times. */
    WARM_PAIRS = 4096,
    MOST_CARDS = 16,
};

struct slot {
    void *block;
    size_t size;
};

/* One thread's work, on one card. It is written on every pair, so it has its cache lines alone. */
struct work {
    _Alignas(128) uint64_t random;
    struct slot *slots;
    size_t live, pairs, rounds;
    int card;
    double ns, host_bytes;
};

static pthread_barrier_t warm;

/* From 600 bytes to 1.3 MiB. With more, valgrind could not map a slab for 100,000 blocks. */
static size_t size_of_slot(size_t slot)
{
    double size = 600;
    for (size_t i = 0; i < slot % SIZES; i++)
        size *= 1.22;
    return (size_t)size;
}

static size_t random_below(struct work *work, size_t bound)
{
    work->random = work->random * UINT64_C(6364136223846793005) + 1;
    return (work->random >> 32) * bound >> 32;
}

static inline void run_pairs(struct work *work, size_t pairs)
{
    /* Each pick has a part of the slots to itself, so that none is picked twice. */
    size_t part = work->live / BATCH;
    for (size_t done = 0; done < pairs; done += BATCH) {
        struct slot *picked[BATCH];
        for (size_t i = 0; i < BATCH; i++) {
            picked[i] = &work->slots[i * part + random_below(work, part)];
            allocator_free(picked[i]->block, picked[i]->size);
        }
        for (size_t i = 0; i < BATCH; i++) {
            struct slot *slot = picked[i * BATCH_STRIDE % BATCH];
            slot->block = allocator_alloc(slot->size);
        }
    }
}

MEASURED static void measured_pairs(void *work, size_t pairs)
{
    run_pairs(work, pairs);
}

static double host_bytes(void)
{
#if __GLIBC_PREREQ(2, 33)
    struct mallinfo2 info = mallinfo2();
#else
    struct mallinfo info = mallinfo();
#endif
    return (double)info.uordblks + (double)info.hblkhd;
}

static void *run_card(void *argument)
{
    struct work *work = argument;
    work->slots = calloc(work->live, sizeof *work->slots);
    MUST(!work->slots);
    size_t sum = 0;
    for (size_t i = 0; i < work->live; i++)
        sum += work->slots[i].size = size_of_slot(i);

    MUST(cudaSetDevice(work->card));
    allocator_start(sum + sum / 4);
    allocator_free(allocator_alloc(1), 1);
    double before = host_bytes();
    for (size_t i = 0; i < work->live; i++)
        work->slots[i].block = allocator_alloc(work->slots[i].size);
    run_pairs(work, WARM_PAIRS);

    pthread_barrier_wait(&warm);
    work->ns = bench_best(CLOCK_THREAD_CPUTIME_ID, work->rounds, measured_pairs, work, work->pairs);
    work->host_bytes = (host_bytes() - before) / (double)work->live;
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4 && argc != 5)
        bench_usage(usage);
    struct work first = {
        .live = bench_count(argv[1], usage),
        .pairs = bench_count(argv[2], usage),
        .rounds = bench_count(argv[3], usage),
    };
    size_t cards = argc == 5 ? bench_count(argv[4], usage) : 1;
    if (first.live < BATCH || first.pairs % BATCH || cards > MOST_CARDS)
        bench_usage(usage);

    /* Even one card gets a thread: with no second one, glibc's locks would be unduly cheap. */
    static struct work work[MOST_CARDS];
    pthread_t threads[MOST_CARDS];
    MUST(pthread_barrier_init(&warm, NULL, (unsigned)cards));
    for (size_t card = 0; card < cards; card++) {
        work[card] = first;
        work[card].card = (int)card;
        MUST(pthread_create(&threads[card], NULL, run_card, &work[card]));
    }
    double ns = 0;
    for (size_t card = 0; card < cards; card++) {
        MUST(pthread_join(threads[card], NULL));
        ns += work[card].ns / (double)cards;
    }
    bench_print("ns", ns);
    bench_print("host_bytes", work[0].host_bytes);
    return 0;
}
