#include "shim/base/log.h"

#include "shim/base/mutex.h"
#include "shim/base/standard_error.h"
#include "shim/base/text.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

/* Returns the error that stopped the write, or 0. */
static int write_all(const char *bytes, size_t count)
{
    while (count > 0 && standard_error_is_open()) {
        ssize_t written = write(STDERR_FILENO, bytes, count);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return written < 0 ? errno : 0;
        bytes += written;
        count -= (size_t)written;
    }
    return 0;
}

static void discard_signal(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    while (sigtimedwait(&only, NULL, &(struct timespec){0}) < 0 && errno == EINTR)
        continue;
}

/* A write can kill the job (a broken pipe, a file at its size limit) or stop it (a terminal, from
 * the background). Handlers belong to the job, so block those signals in this thread instead, and
 * take back the one that the write raised. */
static void write_without_signals(const char *bytes, size_t count)
{
    sigset_t blocked, previous, pending;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigaddset(&blocked, SIGTTOU);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    sigpending(&pending);

    int error = write_all(bytes, count);
    int raised = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    if (raised && !sigismember(&pending, raised))
        discard_signal(raised);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

void log_write(const char *format, ...)
{
    static const char cut[] = "...\n";
    mutex_assert_none_held();
    int saved_errno = errno;

    char buffer[LOG_MESSAGE_MAX];
    struct text message = text_over(buffer, sizeof buffer - strlen(cut));
    text_add(&message, "cuheadroom: ");
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&message, format, arguments);
    va_end(arguments);

    struct text ending = text_over(buffer + message.length, sizeof cut);
    if (message.truncated)
        text_add(&ending, cut);
    else if (buffer[message.length - 1] != '\n')
        text_add(&ending, "\n");

    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    write_without_signals(buffer, message.length + ending.length);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
}

static struct log_note *_Atomic notes;

void log_leave_note(struct log_note *note, const char *format, ...)
{
    if (atomic_exchange(&note->is_used, true))
        return;
    struct text text = text_over(note->text, sizeof note->text);
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&text, format, arguments);
    va_end(arguments);
    note->next = notes;
    while (!atomic_compare_exchange_weak(&notes, &note->next, note))
        continue;
}

void log_flush(void)
{
    if (notes)
        for (struct log_note *note = atomic_exchange(&notes, NULL); note; note = note->next)
            log_write("%s", note->text);
}
