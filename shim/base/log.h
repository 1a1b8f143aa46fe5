/* Messages to the job's stderr.
 *
 * A message gets the prefix "cuheadroom: " and a final newline, and goes out in one write, so that
 * those of several threads and ranks do not mix. It may have several lines. Logging takes no lock,
 * allocates nothing, keeps errno, raises no signal and is no cancellation point; if stderr is
 * closed (standard_error.h), broken or full, the message is lost and the job goes on.
 *
 * The level comes from settings(), so log only on behalf of a CUDA call. Pass other people's text
 * through text_add_printable() first.
 */
#pragma once

#include "shim/base/settings.h"

#include <stdatomic.h>

/* Longer messages are cut and end in "...". A pipe takes this much in one piece. */
enum { LOG_MESSAGE_MAX = 4096 };

static inline bool log_enabled(enum log_level level)
{
    return settings()->log >= level;
}

/* These evaluate their arguments only when the level is enabled. */
#define log_warn(...) log_at(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_trace(...) log_at(LOG_LEVEL_TRACE, __VA_ARGS__)
#define log_at(level, ...) (log_enabled(level) ? log_write(__VA_ARGS__) : (void)0)

/* Warns the first time that the process passes this line. */
#define log_warn_once(...)                          \
    do {                                            \
        static atomic_flag said = ATOMIC_FLAG_INIT; \
        if (!atomic_flag_test_and_set(&said))       \
            log_warn(__VA_ARGS__);                  \
    } while (0)

/* The same for a thread that may hold a mutex, since a write waits for whoever reads a pipe. The
 * message goes out at any thread's next log_flush(). */
#define log_warn_once_later(...)                \
    do {                                        \
        static struct log_note note;            \
        if (log_enabled(LOG_LEVEL_WARN))        \
            log_leave_note(&note, __VA_ARGS__); \
    } while (0)

struct log_note {
    struct log_note *next;
    atomic_bool is_used;
    char text[1024];
};
void log_leave_note(struct log_note *note, const char *format, ...)
    __attribute__((cold, format(printf, 2, 3)));
void log_flush(void);

/* Writes a message whatever the level. */
void log_write(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));
