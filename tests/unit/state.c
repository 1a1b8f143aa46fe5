#include "tests/unit/state.h"

#include "shim/base/clock.h"

#include <check.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

static char root[] = "/tmp/cuheadroom-test-XXXXXX";
static pid_t root_owner;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_root(void)
{
    if (getpid() == root_owner)
        nftw(root, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *state_root(void)
{
    if (!root_owner) {
        ck_assert_ptr_nonnull(mkdtemp(root));
        root_owner = getpid();
        ck_assert_int_eq(atexit(remove_root), 0);
    }
    return root;
}

void state_drop_privilege(void)
{
    enum { NOBODY = 65534 };
    if (geteuid() == 0) {
        ck_assert_int_eq(setuid(NOBODY), 0);
        prctl(PR_SET_DUMPABLE, 1); /* or a leak checker could not attach */
    }
    state_root();
}

const char *state_directory(void)
{
    static char path[64];
    (void)snprintf(path, sizeof path, "%s/cuheadroom-%u", state_root(), geteuid());
    return path;
}

const char *state_file(void)
{
    static char path[128];
    (void)snprintf(path, sizeof path, "%s/" STATE_CARD_FILE, state_directory());
    return path;
}

struct share_terms state_terms(const char *job, size_t limit)
{
    return (struct share_terms){
        .state = state_root(),
        .job = job,
        .uuid = {0xc0, 0xff, 0xee, 0, 0, 0, 0x40, 0, 0x80},
        .total = STATE_CARD_TOTAL,
        .limit = limit,
    };
}

void state_join(struct share *share, const char *job, size_t limit)
{
    struct share_terms terms = state_terms(job, limit);
    share_join(share, &terms);
}

bool state_charge(struct share *share, size_t charge)
{
    uint64_t deadline = clock_ms() + SHARE_PATIENCE_MS;
    enum share_answer answer;
    while ((answer = share_charge(share, charge, clock_ms() < deadline)) == SHARE_CONTESTED)
        clock_pause(SHARE_PAUSE_US);
    return answer == SHARE_GRANTED;
}
