/* The shared state cannot hurt: whatever happens to the directory, the file or the process. */
#include "shim/base/log.h"
#include "shim/base/size.h"
#include "shim/share/private.h"
#include "tests/unit/redirect.h"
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
    redirect_stderr(fileno(file));
    (void)fclose(file);
}

static int count_messages(void)
{
    char text[4096] = {0};
    log_flush();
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

TEST_LOOP(the_state_is_private_and_shared_whatever_the_umask, 4)
{
    state_drop_privilege();
    umask((const mode_t[]){0, 0177, 0277, 0777}[_i]);
    join_both_and_charge_a();
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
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
    for (int fd = first; fd < first + 128; fd++)
        dup2(fileno(own), fd);
    ck_assert(state_charge(&a, 6 * GiB));
    ck_assert_uint_eq(share_view(&b).charged, 6 * GiB);
    share_leave(&a);
    for (int fd = first; fd < first + 128; fd++)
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

enum damage {
    DIRECTORY_IS_A_LINK,
    DIRECTORY_IS_A_FILE,
    DIRECTORY_IS_PUBLIC,
    DIRECTORY_IS_SHUT,
    FILE_IS_A_LINK,
    FILE_HAS_ANOTHER_NAME,
    FILE_IS_A_FIFO,
    FILE_IS_A_DIRECTORY,
    FILE_IS_PUBLIC,
    FILE_IS_SHUT,
    DAMAGE_COUNT
};

/* Works in the state's root, where "precious" is a file of the user's. */
static int cause_damage(enum damage damage)
{
    if (damage >= DIRECTORY_IS_PUBLIC)
        ck_assert_int_eq(mkdir(state_directory(), 0700), 0);
    switch (damage) {
    case DIRECTORY_IS_A_LINK:
        return symlink(state_root(), state_directory());
    case DIRECTORY_IS_A_FILE:
        return mknod(state_directory(), S_IFREG | 0600, 0);
    case DIRECTORY_IS_PUBLIC:
    case DIRECTORY_IS_SHUT:
        return chmod(state_directory(), damage == DIRECTORY_IS_SHUT ? 0 : 0777);
    case FILE_IS_A_LINK:
        return symlink("../precious", state_file());
    case FILE_HAS_ANOTHER_NAME:
        return link("precious", state_file());
    case FILE_IS_A_FIFO:
        return mkfifo(state_file(), 0600);
    case FILE_IS_A_DIRECTORY:
        return mkdir(state_file(), 0700) || chdir(state_file()) || mkdir("full", 0700);
    default:
        return mknod(state_file(), S_IFREG | 0600, 0) ||
               chmod(state_file(), damage == FILE_IS_SHUT ? 0 : 0606);
    }
}

TEST_LOOP(the_users_own_damage_is_repaired_in_silence, DAMAGE_COUNT)
{
    state_drop_privilege();
    capture_messages();
    ck_assert_int_eq(chdir(state_root()), 0);
    int precious = creat("precious", 0600);
    ck_assert_int_eq(cause_damage(_i), 0);
    join_both_and_charge_a();
    ck_assert(!state_charge(&b, 5 * GiB));
    ck_assert_uint_eq(status_of(state_directory()).st_mode, S_IFDIR | 0700);
    ck_assert_uint_eq(status_of(state_file()).st_mode, S_IFREG | 0600);
    ck_assert_int_eq(lseek(precious, 0, SEEK_END), 0);
    ck_assert_int_eq(count_messages(), 0);
}

TEST_LOOP(a_repair_keeps_the_shares_of_processes_that_are_running, 2)
{
    state_drop_privilege();
    charge_a();
    ck_assert_int_eq(chmod(state_file(), _i ? 0666 : 0), 0);
    ck_assert_int_eq(chmod(state_directory(), _i ? 0777 : 0), 0);
    state_join(&b, "job", 8 * GiB);
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
}

TEST_LOOP(an_idle_process_puts_its_lost_record_back, 3)
{
    capture_messages();
    charge_a();
    if (_i == 2)
        write_garbage(4096, 0);
    else
        ck_assert_int_eq(_i ? truncate(state_file(), 0) : unlink(state_file()), 0);
    share_watch(&a, 0, false);
    state_join(&b, "job", 8 * GiB);
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
}

enum fault { MISSING, READ_ONLY, EVERY_SLOT_IS_TAKEN, FAULT_COUNT };

static int cause_fault(enum fault fault)
{
    state_drop_privilege();
    if (fault == MISSING)
        return rmdir(state_root());
    if (fault == READ_ONLY)
        return chmod(state_root(), 0500);
    return mkdir(state_directory(), 0700) ||
           fcntl(creat(state_file(), 0600), F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK});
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
    struct descriptor opened;
    ck_assert_int_eq(private_open(&opened, AT_FDCWD, state_root(), S_IFDIR, geteuid() + 1), EPERM);
}

/* ---- A limit fails closed ---- */

/* Check cannot write its own files meanwhile, so assert nothing until the limit is back. */
static rlim_t set_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    getrlimit(resource, &limit);
    setrlimit(resource, &(struct rlimit){value, limit.rlim_max});
    return limit.rlim_cur;
}

TEST_LOOP(at_a_resource_limit_a_process_still_sees_and_is_seen, 2)
{
    int resource = _i ? RLIMIT_FSIZE : RLIMIT_NOFILE;
    join_both_and_charge_a();
    rlim_t normal = set_limit(resource, 0);
    bool too_much = state_charge(&b, 4 * GiB);
    bool enough = state_charge(&b, 3 * GiB);
    set_limit(resource, normal);
    ck_assert(!too_much);
    ck_assert(enough);
    ck_assert_uint_eq(share_view(&a).charged, 3 * GiB);
}

TEST(with_no_descriptor_a_sibling_counts_from_its_start_to_its_end)
{
    state_join(&b, "job", 8 * GiB);
    pid_t child = stopped_child(charge_a);
    rlim_t normal = set_limit(RLIMIT_NOFILE, 0);
    size_t alive = share_view(&b).charged;
    kill_child(child);
    size_t dead = share_view(&b).charged;
    set_limit(RLIMIT_NOFILE, normal);
    ck_assert_uint_eq(alive, 5 * GiB);
    ck_assert_uint_eq(dead, 0);
}

TEST(a_file_truncated_under_a_process_with_no_descriptor_raises_no_signal)
{
    capture_messages();
    join_both_and_charge_a();
    ck_assert_int_eq(truncate(state_file(), 0), 0);
    rlim_t normal = set_limit(RLIMIT_NOFILE, 0);
    share_publish(&a, &(struct share_figures){.charge = GiB});
    share_view(&a);
    set_limit(RLIMIT_NOFILE, normal);
    share_publish(&a, &(struct share_figures){.charge = GiB});
    ck_assert_uint_eq(share_view(&b).charged, GiB);
}

TEST(a_process_that_may_write_no_file_keeps_out_of_its_siblings_part)
{
    close(STDERR_FILENO);
    charge_a();
    rlim_t normal = set_limit(RLIMIT_FSIZE, 0);
    state_join(&b, "job", 8 * GiB);
    bool too_much = state_charge(&b, 4 * GiB);
    bool enough = state_charge(&b, 3 * GiB);
    set_limit(RLIMIT_FSIZE, normal);
    ck_assert(!too_much);
    ck_assert(enough);
}

TEST(a_process_that_has_never_read_the_file_waits_and_then_says_why_it_refuses)
{
    capture_messages();
    charge_a();
    rlim_t normal = set_limit(RLIMIT_NOFILE, 0);
    state_join(&b, "job", 8 * GiB);
    enum share_answer first = share_charge(&b, GiB, true);
    enum share_answer last = share_charge(&b, GiB, false);
    set_limit(RLIMIT_NOFILE, normal);
    ck_assert_int_eq(first, SHARE_CONTESTED);
    ck_assert_int_eq(last, SHARE_REFUSED);
    ck_assert_int_eq(count_messages(), 1);
    ck_assert_int_eq(share_charge(&b, GiB, true), SHARE_GRANTED);
}

TEST(the_first_process_on_a_card_needs_no_descriptor)
{
    state_root();
    rlim_t normal = set_limit(RLIMIT_NOFILE, 0);
    charge_a();
    set_limit(RLIMIT_NOFILE, normal);
    share_watch(&a, 0, false);
    state_join(&b, "job", 8 * GiB);
    ck_assert_uint_eq(share_view(&b).charged, 5 * GiB);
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
