/* The shared state cannot hurt: whatever happens to the directory, the file or the process. */
#include "shim/base/size.h"
#include "tests/unit/state.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static struct share a, b;

static void join_both_and_charge_a(void)
{
    state_join(&a, "job", 8 * GiB);
    state_join(&b, "job", 8 * GiB);
    ck_assert(state_charge(&a, 5 * GiB));
}

static void capture_messages(void)
{
    FILE *file = tmpfile();
    ck_assert_ptr_nonnull(file);
    ck_assert_int_eq(dup2(fileno(file), STDERR_FILENO), STDERR_FILENO);
    (void)fclose(file);
}

static int count_messages(void)
{
    char text[4096] = {0};
    ck_assert_int_ge(pread(STDERR_FILENO, text, sizeof text - 1, 0), 0);
    int count = 0;
    for (const char *at = text; (at = strstr(at, "cuheadroom: ")); at++)
        count++;
    return count;
}

static void write_file(const void *bytes, size_t size, off_t offset)
{
    ck_assert(mkdir(state_directory(), 0700) == 0 || errno == EEXIST);
    int fd = open(state_file(), O_WRONLY | O_CREAT, 0600);
    ck_assert_int_eq(pwrite(fd, bytes, size, offset), size);
    close(fd);
}

static void write_garbage(size_t size, off_t offset)
{
    char garbage[4096];
    memset(garbage, 0xa5, sizeof garbage);
    write_file(garbage, size, offset);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    ck_assert_int_eq(stat(path, &status), 0);
    return status;
}

static int lowest_free_descriptor(void)
{
    int fd = open("/dev/null", O_RDONLY);
    close(fd);
    return fd;
}

/* Runs `body` in a child, which then stops. */
static pid_t stopped_child(void (*body)(void))
{
    pid_t child = fork();
    if (child == 0) {
        body();
        (void)raise(SIGSTOP);
        _exit(0);
    }
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, WUNTRACED), child);
    ck_assert(WIFSTOPPED(status));
    return child;
}

static void kill_child(pid_t child)
{
    kill(child, SIGKILL);
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
}

static void charge_a(void)
{
    state_join(&a, "job", 8 * GiB);
    state_charge(&a, 5 * GiB);
}

static void forget_a(void)
{
    share_forget(&a);
}

TEST(the_state_is_private_whatever_the_umask)
{
    umask(0);
    state_join(&a, "job", 0);
    ck_assert_uint_eq(status_of(state_directory()).st_mode, S_IFDIR | 0700);
    ck_assert_uint_eq(status_of(state_file()).st_mode, S_IFREG | 0600);
}

TEST(a_killed_process_stops_counting_and_its_slot_starts_clean)
{
    state_join(&b, "job", 8 * GiB);
    pid_t child = stopped_child(charge_a);
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
    kill_child(child);
    ck_assert_uint_eq(share_view(&b).charged, 0);
    state_join(&a, "job", 8 * GiB);
    ck_assert_uint_eq(share_view(&b).charged, 0);
}

TEST(a_forked_child_neither_drops_its_parents_charge_nor_keeps_it)
{
    join_both_and_charge_a();
    kill_child(stopped_child(forget_a));
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
    pid_t child = stopped_child(forget_a);
    share_leave(&a);
    size_t charged = share_view(&b).charged;
    kill_child(child);
    ck_assert_uint_eq(charged, 0);
}

TEST(leaving_leaves_no_descriptor_and_errno_is_kept)
{
    int before = lowest_free_descriptor();
    struct share_terms terms = state_terms("job", GiB);
    errno = EDOM;
    share_join(&a, &terms);
    state_charge(&a, GiB);
    share_hold(&a, MiB);
    share_leave(&a);
    int after = errno;
    ck_assert_int_eq(after, EDOM);
    ck_assert_int_eq(lowest_free_descriptor(), before);
}

TEST(the_job_may_close_and_reuse_every_descriptor)
{
    state_root();
    int first = lowest_free_descriptor();
    join_both_and_charge_a();
    FILE *own = tmpfile();
    for (int fd = first; fd < first + 8; fd++)
        dup2(fileno(own), fd);
    ck_assert(state_charge(&a, 6 * GiB));
    ck_assert_uint_eq(share_view(&b).charged, 6 * GiB);
    share_leave(&a);
    for (int fd = first; fd < first + 8; fd++)
        ck_assert_int_eq(lseek(fd, 0, SEEK_END), 0);
}

TEST(a_relative_directory_survives_a_change_of_directory)
{
    struct share_terms terms = state_terms("job", 8 * GiB);
    ck_assert_int_eq(chdir(state_root()), 0);
    terms.state = ".";
    share_join(&a, &terms);
    ck_assert_int_eq(chdir("/"), 0);
    ck_assert(state_charge(&a, GiB));
    state_join(&b, "job", 8 * GiB);
    ck_assert_uint_eq(share_view(&b).charged, GiB);
}

TEST(the_file_does_not_grow_as_processes_come_and_go)
{
    for (int i = 0; i < 100; i++) {
        join_both_and_charge_a();
        share_leave(&a);
        share_leave(&b);
    }
    ck_assert_int_eq(status_of(state_file()).st_size, 2 * sizeof(struct record_slot));
}

TEST(what_dead_processes_left_is_ignored_however_corrupt)
{
    capture_messages();
    write_garbage(3000, 0);
    join_both_and_charge_a();
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
    ck_assert_int_eq(count_messages(), 0);
}

TEST_LOOP(a_write_paused_in_either_copy_leaves_the_record_readable, 2)
{
    join_both_and_charge_a();
    write_garbage(sizeof(struct record) / 2, _i * (off_t)sizeof(struct record));
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
}

TEST_LOOP(a_file_overwritten_or_truncated_in_use_costs_one_message_and_mends, 2)
{
    capture_messages();
    join_both_and_charge_a();
    if (_i)
        write_garbage(4096, 0);
    else
        ck_assert_int_eq(truncate(state_file(), 0), 0);
    ck_assert(!state_charge(&b, 8 * GiB + 1));
    ck_assert(state_charge(&b, GiB));
    ck_assert_uint_eq(share_view(&a).charged, GiB);
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
    ck_assert_int_eq(count_messages(), 1);
}

TEST(processes_find_each_other_again_after_the_directory_is_removed)
{
    join_both_and_charge_a();
    ck_assert_int_eq(unlink(state_file()), 0);
    ck_assert_int_eq(rmdir(state_directory()), 0);
    share_view(&a);
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
}

enum fault {
    MISSING,
    DIRECTORY_IS_A_LINK,
    DIRECTORY_IS_A_FILE,
    DIRECTORY_IS_PUBLIC,
    FILE_IS_A_LINK,
    FILE_IS_A_FIFO,
    FILE_IS_A_DIRECTORY,
    FILE_IS_PUBLIC,
    EVERY_SLOT_IS_TAKEN,
    FAULT_COUNT
};

static int cause_fault(enum fault fault)
{
    if (fault >= FILE_IS_A_LINK)
        ck_assert_int_eq(mkdir(state_directory(), 0700), 0);
    switch (fault) {
    case MISSING:
        return rmdir(state_root());
    case DIRECTORY_IS_A_LINK:
        return symlink(state_root(), state_directory());
    case DIRECTORY_IS_A_FILE:
        return mknod(state_directory(), S_IFREG | 0600, 0);
    case DIRECTORY_IS_PUBLIC:
        return mkdir(state_directory(), 0700) || chmod(state_directory(), 0750);
    case FILE_IS_A_LINK:
        return symlink("../elsewhere", state_file());
    case FILE_IS_A_FIFO:
        return mkfifo(state_file(), 0600);
    case FILE_IS_A_DIRECTORY:
        return mkdir(state_file(), 0700);
    case FILE_IS_PUBLIC:
        return mknod(state_file(), S_IFREG | 0600, 0) || chmod(state_file(), 0606);
    default:
        return fcntl(creat(state_file(), 0600), F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
    }
}

TEST_LOOP(with_unusable_state_a_limit_holds_per_process_after_one_message, FAULT_COUNT)
{
    capture_messages();
    ck_assert_int_eq(cause_fault(_i), 0);
    join_both_and_charge_a();
    ck_assert(state_charge(&b, 8 * GiB));
    ck_assert(!state_charge(&b, 8 * GiB + 1));
    ck_assert_int_eq(count_messages(), 1);
}

TEST_LOOP(with_unusable_state_and_no_limit_nothing_is_said, FAULT_COUNT)
{
    capture_messages();
    ck_assert_int_eq(cause_fault(_i), 0);
    state_join(&a, "job", 0);
    ck_assert_uint_eq(share_hold(&a, GiB), GiB);
    ck_assert_int_eq(count_messages(), 0);
}

TEST(another_users_directory_is_refused)
{
    int fd = -1;
    ck_assert_int_eq(
        ledger_open_private(AT_FDCWD, state_root(), O_RDONLY, S_IFDIR, geteuid() + 1, &fd), EPERM);
}

TEST_LOOP(a_resource_limit_neither_kills_the_job_nor_loses_its_figures, 2)
{
    int resource = _i ? RLIMIT_FSIZE : RLIMIT_NOFILE;
    state_join(&a, "job", 0);
    state_join(&b, "job", 0);
    struct share_figures figures = {.held = GiB};
    struct rlimit normal;
    getrlimit(resource, &normal);

    setrlimit(resource, &(struct rlimit){0, normal.rlim_max});
    share_publish(&a, &figures);
    setrlimit(resource, &normal);
    ck_assert_uint_eq(share_view(&b).held, 0);
    share_publish(&a, &figures);
    ck_assert_uint_eq(share_view(&b).held, GiB);
}

/* Jobs run for weeks, across upgrades. Never regenerate the file: add a version beside it. */
TEST(version_1_of_the_state_opens_for_ever)
{
    struct record_slot slots[3];
    int fd = open("tests/unit/state-v1/" STATE_CARD_FILE, O_RDONLY);
    ck_assert_int_eq(read(fd, slots, sizeof slots), sizeof slots);
    close(fd);
    write_file(slots, sizeof slots, 0);

    /* The first and the third process are alive. */
    fd = open(state_file(), O_RDWR);
    for (off_t start = 0; start <= 1024; start += 1024) {
        struct flock lock = {.l_type = F_WRLCK, .l_start = start, .l_len = 2};
        ck_assert_int_eq(fcntl(fd, F_OFD_SETLK, &lock), 0);
    }
    state_join(&a, "4711", 8 * GiB);
    struct share_view view = share_view(&a);
    ck_assert_uint_eq(view.charged, 3100 * MiB);
    ck_assert_uint_eq(view.held, 640 * MiB);
    ck_assert_uint_eq(view.let_go, 256 * MiB);

    struct record first = {
        .job_hash = record_hash("4711", 4),
        .pid = 1001,
        .limit = 8 * GiB,
        .charge = 3000 * MiB,
        .asked = 3100 * MiB,
        .held = 512 * MiB,
        .wanted = GiB,
        .let_go = 256 * MiB,
        .live = 1800 * MiB,
        .pool = 64 * MiB,
        .rescued = 3,
        .command = "python",
        .job = "4711",
    };
    struct record_slot written;
    record_pack(&first, &written);
    ck_assert_mem_eq(&written, &slots[0], sizeof written);
}
