/* Processes that race: at the one instant that matters, then 64 of them at random. */
#include "shim/base/size.h"
#include "tests/unit/state.h"
#include "tests/unit/unit.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct share us, rival;
static void (*before_next_write)(void);

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*): the linker's --wrap chooses these names
int __real_ledger_write(const struct ledger *ledger, const struct ledger_use *use,
                        const struct record *record);

int __wrap_ledger_write(const struct ledger *ledger, const struct ledger_use *use,
                        const struct record *record)
{
    void (*interlude)(void) = before_next_write;
    before_next_write = NULL;
    if (interlude)
        interlude();
    return __real_ledger_write(ledger, use, record);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl*)

static void rival_charges(void)
{
    ck_assert(state_charge(&rival, 5 * GiB));
}

static void rival_holds(void)
{
    ck_assert_uint_eq(share_hold(&rival, 3 * GiB), 3 * GiB);
}

TEST(a_rival_that_wins_between_our_look_and_our_claim_keeps_its_charge)
{
    state_join(&us, "job", 8 * GiB);
    state_join(&rival, "job", 8 * GiB);
    before_next_write = rival_charges;
    ck_assert(!state_charge(&us, 5 * GiB));
    ck_assert_uint_eq(share_view(&rival).charged, 0);
}

TEST(a_rival_that_wins_between_our_look_and_our_claim_keeps_its_reserve)
{
    state_join(&us, "one", 0);
    state_join(&rival, "two", 0);
    before_next_write = rival_holds;
    ck_assert_uint_eq(share_hold(&us, 3 * GiB), 0);
    ck_assert_uint_eq(share_view(&rival).held, 0);
}

enum { PROCESSES = 64, ROUNDS = 12, DECISIONS_PER_ROUND = 40, LONGEST_HOLD_US = 40000 };

/* Requests are large, so that any two that both won wrongly would show. */
static const size_t LIMIT = 8 * GiB;
static const size_t MOST_ASKED = 6 * GiB;

/* What the processes really have, kept apart from the state under test. */
struct account {
    atomic_size_t bytes[PROCESSES];
    atomic_size_t falls; /* a sum is true only if nothing fell while it was being added up */
    atomic_size_t excess;
};

static struct truth {
    struct account charges;
    struct account reserves;
    atomic_size_t grants;
    atomic_size_t refusals;
} * truth;

static pid_t children[PROCESSES];

static void rise(struct account *account, size_t index, size_t bytes, size_t bound)
{
    account->bytes[index] = bytes;
    size_t falls = account->falls;
    size_t sum = 0;
    for (size_t i = 0; i < PROCESSES; i++)
        sum += account->bytes[i];
    if (sum > bound && account->falls == falls)
        account->excess = sum - bound;
}

static void fall(struct account *account, size_t index)
{
    account->bytes[index] = 0;
    account->falls++;
}

static void give_back(size_t index)
{
    fall(&truth->charges, index);
    fall(&truth->reserves, index);
}

static void compete(size_t index, unsigned seed)
{
    static struct share share;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    state_join(&share, "job", LIMIT);
    for (;;) {
        rise(&truth->reserves, index, share_hold(&share, GiB), LIMIT / 8);
        size_t charge = MOST_ASKED / 64 * (size_t)(1 + rand_r(&seed) % 64);
        if (state_charge(&share, charge)) {
            rise(&truth->charges, index, charge, LIMIT);
            truth->grants++;
        } else {
            truth->refusals++;
        }
        usleep(rand_r(&seed) % LONGEST_HOLD_US);
        give_back(index);
        share_hold(&share, 0);
        share_publish(&share, &(struct share_figures){0});
    }
}

static void start(size_t index, unsigned seed)
{
    children[index] = fork();
    if (children[index] == 0)
        compete(index, seed);
    ck_assert_int_gt(children[index], 0);
}

static void stop(size_t index)
{
    int status = 0;
    kill(children[index], SIGSTOP);
    ck_assert_int_eq(waitpid(children[index], &status, WUNTRACED), children[index]);
    ck_assert(WIFSTOPPED(status));
}

/* The process is stopped, so its memory can be written off before the others may have it. */
static void kill_stopped(size_t index)
{
    give_back(index);
    kill(children[index], SIGKILL);
    ck_assert_int_eq(waitpid(children[index], NULL, 0), children[index]);
}

static void await_decisions(void)
{
    size_t goal = truth->grants + truth->refusals + DECISIONS_PER_ROUND;
    while (truth->grants + truth->refusals < goal)
        usleep(1000);
}

TEST(under_kills_and_stops_no_sum_is_passed_nothing_hangs_and_all_comes_back)
{
    truth = mmap(NULL, sizeof *truth, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(truth, MAP_FAILED);
    state_root();
    unsigned seed = 1;
    for (size_t i = 0; i < PROCESSES; i++)
        start(i, rand_r(&seed));

    for (int round = 0; round < ROUNDS; round++) {
        size_t first = (size_t)rand_r(&seed) % 8;
        for (size_t i = first; i < PROCESSES; i += 8)
            stop(i);
        await_decisions();
        for (size_t i = first; i < PROCESSES; i += 8) {
            if (rand_r(&seed) % 2) {
                kill(children[i], SIGCONT);
            } else {
                kill_stopped(i);
                start(i, rand_r(&seed));
            }
        }
        await_decisions();
    }
    for (size_t i = 0; i < PROCESSES; i++) {
        stop(i);
        kill_stopped(i);
    }

    ck_assert_uint_eq(truth->charges.excess, 0);
    ck_assert_uint_eq(truth->reserves.excess, 0);
    ck_assert_uint_gt(truth->grants, 0);
    ck_assert_uint_gt(truth->refusals, 0);
    static struct share last;
    state_join(&last, "job", LIMIT);
    ck_assert(state_charge(&last, LIMIT));
    ck_assert_uint_eq(share_hold(&last, GiB), GiB);
}
