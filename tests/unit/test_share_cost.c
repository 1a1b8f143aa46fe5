/* What an idle process spends on its neighbours, in system calls. */
#include "shim/base/size.h"
#include "tests/unit/state.h"
#include "tests/unit/unit.h"

#include <unistd.h>

enum { MANY = 400, ROUNDS = 1000 };

static struct share shares[MANY + 1];
static struct share *const idle = shares;
static unsigned opens, lock_queries;

int __real_descriptor_open(struct descriptor *opened, int parent, const char *path, int flags,
                           mode_t mode);
off_t __real_lock_find(const struct descriptor *file, short type, off_t start, off_t length);

int __wrap_descriptor_open(struct descriptor *opened, int parent, const char *path, int flags,
                           mode_t mode)
{
    opens++;
    return __real_descriptor_open(opened, parent, path, flags, mode);
}

/* There is one of these for each record that is read. */
off_t __wrap_lock_find(const struct descriptor *file, short type, off_t start, off_t length)
{
    lock_queries++;
    return __real_lock_find(file, type, start, length);
}

static void hold(struct share *share)
{
    share_publish(share, &(struct share_figures){.held = share_hold(share, GiB)});
}

/* As the background thread does. */
static void idle_round(struct share *share)
{
    if (share_watch(share, GiB, share->record.held < GiB))
        hold(share);
}

static void let_the_file_settle(void)
{
    usleep(50 * 1000);
}

/* The first is the idle one, and the others want a reserve but hold none. */
static void gather(int count)
{
    for (int i = 0; i < count; i++) {
        state_join(&shares[i], "job", 0);
        shares[i].record.wanted = GiB;
        share_publish(&shares[i], &(struct share_figures){.live = 1});
    }
    hold(idle);
    let_the_file_settle();
    for (int round = 0; round < ROUNDS; round++)
        idle_round(idle);
}

static unsigned records_read(int count, bool busy_neighbour)
{
    gather(count);
    ck_assert_uint_lt(idle->record.held, GiB);
    lock_queries = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (busy_neighbour)
            share_publish(&shares[1], &(struct share_figures){.live = (size_t)round});
        idle_round(idle);
    }
    for (int i = 0; i < count; i++)
        share_leave(&shares[i]);
    return lock_queries;
}

TEST_LOOP(a_process_that_lacks_reserve_reads_no_more_beside_400_than_beside_4, 2)
{
    unsigned beside_few = records_read(5, _i);
    unsigned beside_many = records_read(MANY, _i);
    ck_assert_uint_gt(beside_many, 0);
    ck_assert_uint_le(beside_many, beside_few);
}

TEST(a_process_that_lacks_nothing_opens_nothing)
{
    gather(2);
    opens = 0;
    for (int round = 0; round < ROUNDS; round++)
        idle_round(idle);
    ck_assert_uint_eq(opens, 0);
}

TEST(even_among_400_way_is_made_for_a_late_comer_in_the_next_round)
{
    gather(MANY);
    size_t before = idle->record.held;
    state_join(&shares[MANY], "job", 0);
    share_hold(&shares[MANY], GiB);
    idle_round(idle);
    ck_assert_uint_lt(idle->record.held, before);
}

TEST_LOOP(the_part_of_neighbours_that_end_without_a_word_is_taken_up, 2)
{
    int count = _i ? MANY : 8;
    gather(count);
    for (int i = 1; i < count; i++)
        share_leave(&shares[i]);
    for (int round = 0; round < (_i ? 340 : 1); round++)
        idle_round(idle);
    ck_assert_uint_eq(idle->record.held, GiB);
}
