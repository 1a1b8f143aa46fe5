#include "shim/base/log.h"
#include "shim/base/standard_error.h"
#include "tests/unit/redirect.h"
#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static int listener;

/* Datagrams keep the boundaries between writes. */
static void listen_to_stderr(const char *level)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, ends), 0);
    redirect_stderr(ends[1]);
    listener = ends[0];
    clearenv();
    setenv("CUHEADROOM_CONFIG", "/dev/null", 1);
    setenv("CUHEADROOM_LOG", level, 1);
}

/* The next write, or "". */
static const char *heard(void)
{
    static char buffer[2 * LOG_MESSAGE_MAX];
    ssize_t length = read(listener, buffer, sizeof buffer - 1);
    buffer[length < 0 ? 0 : length] = '\0';
    return buffer;
}

static void break_stderr(void)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    redirect_stderr(ends[1]);
    close(ends[0]);
    signal(SIGPIPE, SIG_DFL);
}

TEST(a_message_is_one_write_with_the_prefix_and_one_newline)
{
    listen_to_stderr("");
    log_warn("card %d\n  more", 1);
    log_warn("ended\n");
    ck_assert_str_eq(heard(), "cuheadroom: card 1\n  more\n");
    ck_assert_str_eq(heard(), "cuheadroom: ended\n");
}

TEST(a_long_message_is_cut_visibly)
{
    listen_to_stderr("");
    log_warn("%*s", 2 * LOG_MESSAGE_MAX, "");
    const char *message = heard();
    ck_assert_uint_eq(strlen(message), LOG_MESSAGE_MAX - 1);
    ck_assert_str_eq(message + strlen(message) - 4, "...\n");
}

TEST_LOOP(each_level_adds_to_the_one_before, 4)
{
    listen_to_stderr((const char *[]){"quiet", "warn", "info", "trace"}[_i]);
    int evaluated = 0;
    log_warn("%d", ++evaluated);
    log_info("%d", ++evaluated);
    log_trace("%d", ++evaluated);
    ck_assert_int_eq(evaluated, _i);
    for (int i = 0; i < _i; i++)
        ck_assert_str_ne(heard(), "");
    ck_assert_str_eq(heard(), "");
}

TEST(a_once_only_warning_is_not_repeated)
{
    listen_to_stderr("");
    for (int i = 0; i < 3; i++)
        log_warn_once("time %d", i);
    ck_assert_str_eq(heard(), "cuheadroom: time 0\n");
    ck_assert_str_eq(heard(), "");
}

TEST(a_warning_for_later_goes_out_once_at_the_flush)
{
    listen_to_stderr("");
    for (int i = 0; i < 3; i++) {
        log_warn_once_later("time %d, 100%%", i);
        ck_assert_str_eq(heard(), "");
        log_flush();
        ck_assert_str_eq(heard(), i ? "" : "cuheadroom: time 0, 100%\n");
    }
}

TEST(a_broken_pipe_leaves_no_signal_mask_or_errno_behind)
{
    break_stderr();
    errno = EDOM;
    log_write("lost");
    ck_assert_int_eq(errno, EDOM);
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    ck_assert(!sigismember(&mask, SIGPIPE));
}

TEST(the_jobs_own_pending_signal_stays_pending)
{
    break_stderr();
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    raise(SIGPIPE);
    log_write("lost");
    sigpending(&set);
    ck_assert(sigismember(&set, SIGPIPE));
}

TEST(a_log_file_at_its_size_limit_does_not_kill_the_job)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    redirect_stderr(fileno(tmpfile()));
    signal(SIGXFSZ, SIG_DFL);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
    log_write("too long");
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert_int_eq(lseek(STDERR_FILENO, 0, SEEK_END), 4);
}

TEST_LOOP(a_file_that_took_the_place_of_a_closed_stderr_is_left_alone, 2)
{
    int checkpoint = fileno(tmpfile());
    close(STDERR_FILENO);
    log_write("lost");
    ck_assert_int_eq(fcntl(checkpoint, _i ? F_DUPFD : F_DUPFD_CLOEXEC, STDERR_FILENO),
                     STDERR_FILENO);
    log_write("lost");
    ck_assert_int_eq(lseek(checkpoint, 0, SEEK_END), 0);
}

TEST(so_is_one_that_took_the_inode_of_a_deleted_log)
{
    FILE *log = tmpfile();
    redirect_stderr(fileno(log));
    fclose(log);
    close(STDERR_FILENO);
    ck_assert_int_eq(fileno(tmpfile()), STDERR_FILENO);
    log_write("lost");
    ck_assert_int_eq(lseek(STDERR_FILENO, 0, SEEK_END), 0);
}

TEST(so_is_a_pipe_whose_ends_became_stdout_and_stderr)
{
    int ends[2];
    char byte;
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    ck_assert_int_eq(pipe2(ends, O_NONBLOCK), 0);
    ck_assert_int_eq(ends[1], STDERR_FILENO);
    log_write("lost");
    ck_assert_int_eq(read(ends[0], &byte, 1), -1);
}

TEST(so_is_a_file_that_a_library_has_opened_twice)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(tmpfile()));
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    ck_assert_int_eq(open(path, O_RDWR | O_CLOEXEC), STDOUT_FILENO);
    ck_assert_int_eq(open(path, O_RDWR | O_CLOEXEC), STDERR_FILENO);
    log_write("lost");
    ck_assert_int_eq(lseek(STDERR_FILENO, 0, SEEK_END), 0);
}

TEST(two_eventfds_do_not_pass_for_one_log)
{
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    ck_assert_int_eq(eventfd(0, 0), STDOUT_FILENO);
    ck_assert_int_eq(eventfd(0, 0), STDERR_FILENO);
    ck_assert(!standard_error_is_open());
}

static void *log_while_cancelled(void *result)
{
    pthread_cancel(pthread_self());
    log_write("said");
    return result;
}

TEST(a_thread_is_not_cancelled_in_a_message)
{
    listen_to_stderr("");
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, log_while_cancelled, NULL);
    pthread_join(thread, &result);
    ck_assert_ptr_null(result);
    ck_assert_str_eq(heard(), "cuheadroom: said\n");
}

/* ---- What the settings say ---- */

static void *read_settings(void *unused)
{
    (void)unused;
    return settings()->pool == POOL_OFF ? (void *)settings() : NULL;
}

TEST(many_threads_get_the_same_settings_and_one_complaint)
{
    listen_to_stderr("");
    setenv("CUHEADROOM_POOL", "off", 1);
    setenv("CUHEADROOM_LEND", "often", 1);
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        pthread_create(&threads[i], NULL, read_settings, NULL);
    for (int i = 0; i < 8; i++) {
        void *result;
        pthread_join(threads[i], &result);
        ck_assert_ptr_eq(result, settings());
    }
    ck_assert_str_eq(heard(),
                     "cuheadroom: CUHEADROOM_LEND=often is not valid: there is no such "
                     "choice. Use auto, all, retry, never or always. The default applies.\n");
    ck_assert_str_eq(heard(), "");
}

TEST_LOOP(a_quiet_or_disabled_library_does_not_complain, 2)
{
    listen_to_stderr(_i ? "quiet" : "");
    setenv("CUHEADROOM_DISABLE", _i ? "" : "1", 1);
    setenv("CUHEADROOM_RESERVE", "lots", 1);
    ck_assert_int_eq(settings()->reserve.kind, SIZE_UNSET);
    ck_assert_str_eq(heard(), "");
}

TEST(a_reserve_above_half_a_card_is_rejected_once_and_only_there)
{
    listen_to_stderr("");
    setenv("CUHEADROOM_RESERVE", "4G", 1);
    ck_assert_uint_eq(settings_reserve(settings(), 8 * GiB, GiB), 4 * GiB);
    ck_assert_str_eq(heard(), "");
    ck_assert_uint_eq(settings_reserve(settings(), 6 * GiB, 768 * MiB), 768 * MiB);
    ck_assert_uint_eq(settings_reserve(settings(), 8 * GiB - 2, GiB), GiB);
    ck_assert_str_eq(heard(), "cuheadroom: CUHEADROOM_RESERVE=4G is ignored: it is above half of "
                              "the card's 6 GiB. Use 3G or less. The default, 768 MiB, applies.\n");
    ck_assert_str_eq(heard(), "");
}

TEST(a_reserve_above_half_a_limit_is_blamed_on_the_limit)
{
    listen_to_stderr("");
    setenv("CUHEADROOM_RESERVE", "2G", 1);
    setenv("CUHEADROOM_LIMIT", "3G", 1);
    ck_assert_uint_eq(settings_reserve(settings(), 3 * GiB, 384 * MiB), 384 * MiB);
    ck_assert_ptr_nonnull(strstr(heard(), "above half of the limit's 3 GiB. Use 1536M or less."));
}
