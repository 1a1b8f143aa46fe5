/* Locks belong to open files, so each bell in one process is as good as a process of its own. */
#include "shim/base/clock.h"
#include "shim/share/bell.h"
#include "tests/unit/state.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <glob.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct bell asker;
static struct bell holder;
static struct bell third;

static void join(struct bell *bell, const char *state)
{
    bell_init(bell, state, state_terms("", 0).uuid);
}

static void all_join(void)
{
    join(&asker, state_root());
    join(&holder, state_root());
    join(&third, state_root());
}

/* The whole exchange, from a holder that is not being asked to one that has let go. */
static void assert_bell_works(void)
{
    ck_assert(!bell_stand(&holder, STANCE_SETTLED));
    bell_begin_asking(&asker, REACH_ALL);
    ck_assert(bell_ring(&asker, REACH_ALL));
    ck_assert(bell_stand(&holder, STANCE_SETTLED));
    bell_withdraw(&holder);
    ck_assert(!bell_ring(&asker, REACH_ALL));
    bell_end_asking(&asker, REACH_ALL);
}

static void *listen_once(void *heard)
{
    bell_listen(&holder);
    *(atomic_bool *)heard = true;
    return NULL;
}

/* ---- Who is asked ---- */

static const struct {
    enum reach reach;
    enum stance stance;
    int asked_of_one;
    int asked_of_two;
} reaches[] = {
    {REACH_ALL, STANCE_SETTLED, 1, 2},         {REACH_ALL, STANCE_STARTING, 1, 2},
    {REACH_ALL_BUT_ONE, STANCE_SETTLED, 1, 2}, {REACH_ALL_BUT_ONE, STANCE_STARTING, 0, 1},
    {REACH_SETTLED, STANCE_SETTLED, 1, 2},     {REACH_SETTLED, STANCE_STARTING, 0, 0},
};

static int answer(struct bell *bell)
{
    bool asked = bell_stand(bell, bell->stance);
    if (asked)
        bell_withdraw(bell);
    return asked;
}

TEST_LOOP(an_asker_waits_for_exactly_those_within_its_reach, 2 * sizeof reaches / sizeof *reaches)
{
    bool two = _i % 2;
    enum reach reach = reaches[_i / 2].reach;
    enum stance stance = reaches[_i / 2].stance;
    int expected = two ? reaches[_i / 2].asked_of_two : reaches[_i / 2].asked_of_one;
    all_join();
    ck_assert(!bell_stand(&holder, stance));
    ck_assert(!(two && bell_stand(&third, stance)));

    bell_begin_asking(&asker, reach);
    ck_assert_int_eq(bell_ring(&asker, reach), expected > 0);
    int asked = answer(&holder);
    asked += two && answer(&third);
    ck_assert_int_eq(asked, expected);
    ck_assert(!bell_ring(&asker, reach));
}

TEST_LOOP(one_neighbour_is_spared_even_if_the_asker_is_starting_too, 3)
{
    all_join();
    asker.id = 2 * (off_t)_i;
    holder.id = 1;
    third.id = 3;
    bell_stand(&asker, STANCE_STARTING);
    bell_stand(&holder, STANCE_STARTING);
    bell_stand(&third, STANCE_STARTING);
    bell_begin_asking(&asker, REACH_ALL_BUT_ONE);
    ck_assert(bell_ring(&asker, REACH_ALL_BUT_ONE));
    ck_assert(!answer(&holder));
    ck_assert(answer(&third));
    ck_assert(!bell_ring(&asker, REACH_ALL_BUT_ONE));
}

TEST(a_process_that_has_made_its_handle_is_no_longer_spared)
{
    all_join();
    bell_begin_asking(&asker, REACH_SETTLED);
    ck_assert(!bell_stand(&holder, STANCE_STARTING));
    ck_assert(bell_stand(&holder, STANCE_SETTLED));
    bell_withdraw(&holder);
    ck_assert(!bell_ring(&asker, REACH_ALL));
}

TEST_LOOP(a_process_never_hears_itself, 2 * REACH_COUNT)
{
    all_join();
    bell_begin_asking(&asker, _i / 2);
    ck_assert(!bell_stand(&asker, _i % 2 ? STANCE_STARTING : STANCE_SETTLED));
    ck_assert(!bell_ring(&asker, _i / 2));
}

TEST(an_asking_lasts_until_its_outermost_end_and_apart_from_other_reaches)
{
    all_join();
    bell_begin_asking(&asker, REACH_ALL);
    bell_begin_asking(&asker, REACH_SETTLED);
    bell_begin_asking(&asker, REACH_ALL);
    bell_end_asking(&asker, REACH_ALL);
    ck_assert(bell_stand(&holder, STANCE_STARTING));
    bell_end_asking(&asker, REACH_ALL);
    ck_assert(!bell_stand(&holder, STANCE_STARTING));
    ck_assert(bell_stand(&holder, STANCE_SETTLED));
    bell_end_asking(&asker, REACH_SETTLED);
    ck_assert(!bell_stand(&holder, STANCE_SETTLED));
}

TEST(each_card_has_a_bell_of_its_own)
{
    all_join();
    bell_init(&holder, state_root(), (const unsigned char[RECORD_UUID_BYTES]){1});
    bell_begin_asking(&asker, REACH_ALL);
    ck_assert(!bell_stand(&holder, STANCE_SETTLED));
    ck_assert(!bell_ring(&asker, REACH_ALL));
}

TEST(a_ring_wakes_a_listener_and_nothing_else_does)
{
    all_join();
    bell_stand(&holder, STANCE_SETTLED);
    bell_begin_asking(&asker, REACH_ALL);
    atomic_bool heard = false;
    pthread_t listener;
    ck_assert_int_eq(pthread_create(&listener, NULL, listen_once, &heard), 0);
    clock_pause(600 * 1000); /* a listener that had to poll would be back by now */
    ck_assert(!heard);
    while (!heard && bell_ring(&asker, REACH_ALL))
        clock_pause(1000);
    pthread_join(listener, NULL);
}

TEST(a_forked_child_neither_keeps_nor_ends_what_its_parent_said)
{
    all_join();
    bell_stand(&holder, STANCE_SETTLED);
    int ready[2];
    ck_assert_int_eq(pipe(ready), 0);
    pid_t child = fork();
    if (child == 0) {
        bell_forget(&holder);
        bell_withdraw(&holder);
        (void)!write(ready[1], "", 1);
        pause();
    }
    ck_assert_int_eq(read(ready[0], &(char){0}, 1), 1);
    ck_assert(bell_ring(&asker, REACH_ALL));
    bell_withdraw(&holder);
    ck_assert(!bell_ring(&asker, REACH_ALL));
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

/* ---- The file ---- */

TEST_LOOP(all_may_read_the_file_and_none_write_it_whatever_the_umask, 3)
{
    all_join();
    umask((const mode_t[]){0, 0077, 0777}[_i]);
    assert_bell_works();
    struct stat status;
    ck_assert_int_eq(stat(holder.path, &status), 0);
    ck_assert_uint_eq(status.st_mode & ALLPERMS, 0444);

    char pattern[PATH_MAX];
    glob_t found;
    (void)snprintf(pattern, sizeof pattern, "%s/*", state_root());
    ck_assert_int_eq(glob(pattern, 0, NULL, &found), 0);
    ck_assert_uint_eq(found.gl_pathc, 1);
    globfree(&found);
}

TEST(a_file_that_is_removed_is_made_again_and_holders_move_to_it)
{
    all_join();
    bell_stand(&holder, STANCE_SETTLED);
    ck_assert_int_eq(unlink(holder.path), 0);
    assert_bell_works();
}

TEST(an_asking_that_outlasts_the_file_moves_with_the_next_one)
{
    all_join();
    bell_begin_asking(&asker, REACH_ALL);
    ck_assert_int_eq(unlink(holder.path), 0);
    bell_stand(&holder, STANCE_SETTLED);
    bell_begin_asking(&asker, REACH_ALL);
    ck_assert(bell_stand(&holder, STANCE_SETTLED));
}

static void assert_alone(void)
{
    errno = EDOM;
    bell_begin_asking(&asker, REACH_ALL);
    bool heard = bell_stand(&holder, STANCE_SETTLED) || bell_ring(&asker, REACH_ALL);
    bell_end_asking(&asker, REACH_ALL);
    int error = errno;
    ck_assert(!heard);
    ck_assert_int_eq(error, EDOM);
}

TEST(with_no_directory_each_process_is_alone)
{
    join(&asker, state_directory());
    join(&holder, state_directory());
    assert_alone();
}

TEST(a_limit_on_the_size_of_files_kills_nobody)
{
    all_join();
    pid_t child = fork();
    if (child == 0)
        _exit(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0}) || bell_stand(&holder, STANCE_SETTLED));
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert_int_eq(status, 0);
}

enum junk { JUNK_FIFO, JUNK_LINK, JUNK_DIRECTORY, JUNK_UNREADABLE, JUNK_COUNT };

static void make_junk(enum junk junk)
{
    const char *path = holder.path;
    ck_assert_int_eq(junk == JUNK_FIFO        ? mkfifo(path, 0666)
                     : junk == JUNK_LINK      ? symlink(state_directory(), path)
                     : junk == JUNK_DIRECTORY ? mkdir(path, 0755)
                                              : mknod(path, S_IFREG, 0),
                     0);
}

/* What is at the path is another user's, as far as the bell can tell. */
static bool is_a_strangers;
uid_t __real_geteuid(void); // NOLINT
uid_t __wrap_geteuid(void)  // NOLINT
{
    return __real_geteuid() + is_a_strangers;
}

/* Root may read anything. */
static void be_an_ordinary_user(void)
{
    enum { NOBODY = 65534 };
    if (geteuid() != 0)
        return;
    ck_assert_int_eq(chown(state_root(), NOBODY, -1), 0);
    state_drop_privilege();
}

TEST_LOOP(the_users_own_junk_at_the_path_is_replaced, JUNK_COUNT)
{
    all_join();
    be_an_ordinary_user();
    make_junk(_i);
    assert_bell_works();
    ck_assert_int_ne(access(state_directory(), F_OK), 0);
}

/* ---- Strangers, who can only pass for an asker or for a holder that does not answer ---- */

TEST_LOOP(a_strangers_junk_is_left_there_and_passes_for_an_asker, JUNK_COUNT)
{
    all_join();
    be_an_ordinary_user();
    make_junk(_i);
    struct stat before;
    struct stat after;
    ck_assert_int_eq(lstat(holder.path, &before), 0);
    is_a_strangers = true;

    ck_assert(bell_stand(&holder, STANCE_SETTLED));
    bell_begin_asking(&asker, REACH_ALL);
    ck_assert(!bell_ring(&asker, REACH_ALL));
    bell_end_asking(&asker, REACH_ALL);
    ck_assert_int_eq(lstat(holder.path, &after), 0);
    ck_assert_uint_eq(after.st_mode, before.st_mode);
}

/* Whoever made the file can write to it. */
static int strangers_file(void)
{
    all_join();
    int fd = open(holder.path, O_RDWR | O_CREAT | O_EXCL, 0644);
    ck_assert_int_eq(ftruncate(fd, sizeof(uint32_t)), 0);
    is_a_strangers = true;
    return fd;
}

TEST_LOOP(a_truncated_file_or_a_changed_first_word_only_makes_a_listener_poll, 2)
{
    int fd = strangers_file();
    bell_stand(&holder, STANCE_SETTLED);
    ck_assert(_i ? write(fd, "junk", 4) == 4 : ftruncate(fd, 0) == 0);
    assert_bell_works();

    /* It comes back with no ring, and does not spin. */
    uint64_t began_ms = clock_ms();
    bell_listen(&holder);
    ck_assert_uint_ge(clock_ms() - began_ms, 100);
}

TEST(a_write_lock_passes_for_both_and_is_never_waited_for)
{
    int fd = strangers_file();
    ck_assert_int_eq(fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}), 0);
    ck_assert(bell_stand(&holder, STANCE_STARTING));
    bell_begin_asking(&asker, REACH_ALL_BUT_ONE);
    ck_assert(bell_ring(&asker, REACH_ALL_BUT_ONE));
    bell_end_asking(&asker, REACH_ALL_BUT_ONE);

    close(fd);
    assert_bell_works();
}
