#include "shim/base/text.h"
#include "shim/share/board.h"
#include "tests/unit/state.h"
#include "tests/unit/unit.h"

#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void join(struct board *board, unsigned char card)
{
    board_init(board, state_root(), (unsigned char[RECORD_UUID_BYTES]){card});
}

/* Locks belong to open files, so each board here is as good as a process of its own. */
static void post_wait(struct board *board, uint64_t asked)
{
    board->notice.waiting_ms = 1;
    board->notice.asked = asked;
    ck_assert_int_eq(board_post(board), 0);
}

/* The sum of what the card's notices ask for. */
static uint64_t asked_on(unsigned char card)
{
    struct board reader;
    join(&reader, card);
    struct notices notices;
    ck_assert_int_eq(board_read(&reader, &notices), 0);
    uint64_t sum = 0;
    for (size_t i = 0; i < notices.count; i++)
        sum += notices.list[i].asked;
    free(notices.list);
    return sum;
}

static char first_file[PATH_MAX];

static size_t count_files(void)
{
    struct text text = TEXT_ON_STACK(PATH_MAX);
    text_format(&text, "%s/" BOARD_PREFIX "*", state_root());
    glob_t found = {0};
    size_t count = glob(text.data, 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    text = text_over(first_file, sizeof first_file);
    text_add(&text, count ? found.gl_pathv[0] : "");
    globfree(&found);
    return count;
}

TEST(notices_are_seen_on_their_own_card_until_they_say_nothing)
{
    static struct board boards[40];
    for (size_t i = 0; i < 40; i++) {
        join(&boards[i], i % 2);
        post_wait(&boards[i], i % 2 ? 100 : 1);
    }
    post_wait(&boards[0], 2);
    ck_assert_uint_eq(asked_on(0), 21);
    ck_assert_uint_eq(asked_on(1), 2000);
    boards[0].notice.waiting_ms = 0;
    ck_assert_int_eq(board_post(&boards[0]), 0);
    ck_assert_uint_eq(count_files(), 39);
}

TEST(a_killed_processs_notice_ends_and_is_swept_away)
{
    state_root();
    pid_t child = fork();
    if (child == 0) {
        struct board board;
        join(&board, 0);
        post_wait(&board, 7);
        raise(SIGKILL);
    }
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    ck_assert_uint_eq(count_files(), 1);
    ck_assert_uint_eq(asked_on(0), 0);
    ck_assert_uint_eq(count_files(), 0);
}

TEST(a_readers_lock_does_not_keep_a_dead_notice_alive)
{
    struct board board;
    join(&board, 0);
    post_wait(&board, 7);
    count_files();
    struct descriptor file;
    ck_assert_int_eq(descriptor_open(&file, AT_FDCWD, first_file, O_RDONLY, 0), 0);
    pin_drop(&board.pin);
    ck_assert_int_eq(lock_range(&file, F_RDLCK, 0, 1), 0);
    ck_assert_uint_eq(asked_on(0), 0);
}

TEST(all_may_read_a_notice_whatever_the_umask_and_its_user_is_the_files)
{
    struct board board;
    join(&board, 0);
    umask(0777);
    board.notice.uid = 12345;
    post_wait(&board, 7);
    count_files();
    struct stat status;
    ck_assert_int_eq(stat(first_file, &status), 0);
    ck_assert_uint_eq(status.st_mode & ACCESSPERMS, 0644);
    struct notices notices;
    ck_assert_int_eq(board_read(&board, &notices), 0);
    ck_assert_uint_eq(notices.list[0].uid, geteuid());
    free(notices.list);
}

TEST(a_notice_that_was_removed_is_put_up_again)
{
    struct board board;
    join(&board, 0);
    post_wait(&board, 7);
    count_files();
    ck_assert_int_eq(unlink(first_file), 0);
    post_wait(&board, 8);
    ck_assert_uint_eq(asked_on(0), 8);
}

TEST(a_notice_with_one_torn_copy_is_read_and_with_two_is_not)
{
    struct board board;
    join(&board, 0);
    post_wait(&board, 7);
    count_files();
    int file = open(first_file, O_WRONLY);
    ck_assert_int_eq(pwrite(file, "x", 1, offsetof(struct notice, asked)), 1);
    ck_assert_uint_eq(asked_on(0), 7);
    ck_assert_int_eq(pwrite(file, "x", 1, sizeof(struct notice) + offsetof(struct notice, asked)),
                     1);
    ck_assert_uint_eq(asked_on(0), 0);
}

TEST(version_1_has_its_fields_where_it_always_had)
{
    const size_t offsets[] = {
        offsetof(struct notice, checksum),   offsetof(struct notice, id),
        offsetof(struct notice, uid),        offsetof(struct notice, pid),
        offsetof(struct notice, claim),      offsetof(struct notice, claim_state),
        offsetof(struct notice, need),       offsetof(struct notice, taken),
        offsetof(struct notice, ticket),     offsetof(struct notice, renewed_ms),
        offsetof(struct notice, waiting_ms), offsetof(struct notice, asked),
        offsetof(struct notice, holds),      offsetof(struct notice, lacks),
        offsetof(struct notice, idle_ms),
    };
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++)
        ck_assert_uint_eq(offsets[i], 8 * i);
    ck_assert_uint_eq(offsetof(struct notice, command), 224);
}
