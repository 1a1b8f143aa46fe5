/* The settings: CUHEADROOM_* variables, over the defaults that a file gives (config.h).
 *
 * One table (settings_table.c) declares each of them. The parsers, their messages, the command's
 * options and help, and the table in docs/settings.md all come from it. A bad value or an unknown
 * name costs one message and nothing else: the default applies. For a bad or empty LIMIT that is
 * _CUHEADROOM_LIMIT, where a scheduler keeps a copy of the limit it gave. Nothing here calls
 * malloc.
 */
#pragma once

#include "shim/base/duration.h"
#include "shim/base/size.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#define SETTINGS_PREFIX "CUHEADROOM_"

enum {
    SETTINGS_JOB_MAX = 256,   /* with the terminator; a Kubernetes name has up to 253 bytes */
    SETTINGS_PATH_MAX = 4096, /* PATH_MAX */
};

enum total_mode { TOTAL_AUTO, TOTAL_FIT, TOTAL_REAL };
enum lend_mode { LEND_AUTO, LEND_ALL, LEND_RETRY, LEND_NEVER, LEND_ALWAYS };
enum reclaim_mode { RECLAIM_ON, RECLAIM_OFF };
enum pool_mode { POOL_AUTO, POOL_ON, POOL_OFF };
enum log_level { LOG_LEVEL_QUIET = -1, LOG_LEVEL_WARN, LOG_LEVEL_INFO, LOG_LEVEL_TRACE };

enum setting_id {
    SETTING_RESERVE,
    SETTING_TOTAL,
    SETTING_LEND,
    SETTING_RECLAIM,
    SETTING_POOL,
    SETTING_ARENA,
    SETTING_LIMIT,
    SETTING_WAIT,
    SETTING_NEED,
    SETTING_IDLE,
    SETTING_JOB,
    SETTING_STATE,
    SETTING_REPORT,
    SETTING_STACKS,
    SETTING_HISTORY,
    SETTING_LOG,
    SETTING_OBSERVE,
    SETTING_DISABLE,
    SETTING_CONFIG,
    SETTING_COUNT
};

/* Where a value came from. Each source outranks those before it. */
struct setting_origin {
    enum setting_source { FROM_DEFAULT, FROM_FILE, FROM_SCHEDULER, FROM_VARIABLE } source;
    unsigned line; /* of the file */
};

/* All zeros is the defaults: sizes unset, strings empty. */
struct settings {
    struct size reserve; /* 0 bytes means none; see settings_reserve() */
    struct size arena;   /* 0 is read as unset */
    struct size limit;   /* 0 is read as unset */
    struct size need;    /* 0 is read as unset */
    uint64_t wait_ms;    /* 0 for never */
    uint64_t idle_ms;    /* 0 for never */
    enum total_mode total;
    enum lend_mode lend;
    enum reclaim_mode reclaim;
    enum pool_mode pool;
    enum log_level log;
    int stacks;                      /* 0 or 1 */
    int observe;                     /* 0 or 1; with it, WAIT, NEED and IDLE are read as unset */
    int disable;                     /* 0 or 1 */
    char job[SETTINGS_JOB_MAX];      /* any bytes */
    char state[SETTINGS_PATH_MAX];   /* absolute */
    char report[SETTINGS_PATH_MAX];  /* may be relative; %p, %h and %j are left in it */
    char config[SETTINGS_PATH_MAX];  /* may be relative */
    char history[SETTINGS_PATH_MAX]; /* absolute */
    unsigned given;                  /* a bit for each setting_id that has a valid value */
    struct setting_origin origins[SETTING_COUNT];
    unsigned by_card; /* a bit for each setting_id that a section for some cards gives */
};

/* Whether the user has tuned the reserve. It is then kept from every caller alike, and does not
 * shrink with time. */
static inline bool settings_fix_reserve(const struct settings *settings)
{
    return settings->given & (1U << SETTING_RESERVE | 1U << SETTING_TOTAL) ||
           (settings->lend != LEND_AUTO && settings->lend != LEND_ALL);
}

/* Whether a limit may hold on any card. */
static inline bool settings_may_limit(const struct settings *settings)
{
    return !settings->observe &&
           (settings->limit.kind != SIZE_UNSET || settings->by_card & 1U << SETTING_LIMIT);
}

/* ---- In the job ---- */

extern const struct settings *_Atomic settings_loaded;
const struct settings *settings_load(void) __attribute__((cold, returns_nonnull));

/* This process's settings, from any thread. The first call reads the environment and the file, and
 * prints the complaints. So call it only on behalf of a CUDA call: other processes must stay silent
 * and open nothing, and a script may set the variables itself before it starts CUDA. Later calls
 * cost one load. A setting that is `per_card` in the table is to be read from the card instead. */
static inline const struct settings *settings(void)
{
    const struct settings *loaded = atomic_load_explicit(&settings_loaded, memory_order_acquire);
    return loaded ? loaded : settings_load();
}

/* What settings() gives, or would if it were called now. Keeps nothing, and prints nothing. */
void settings_foresee(struct settings *copy);

/* Gives a copy of settings(), with what the file's sections say of this card. */
void settings_for_card(struct settings *copy, const char *name, uint64_t total);

/* Warns, once for each setting, of a value that only proves bad in use:
 *     CUHEADROOM_ARENA=9G is ignored: <reason>. */
void settings_reject(enum setting_id id, const char *reason_format, ...)
    __attribute__((format(printf, 2, 3)));

/* The reserve asked for on a card (or under a limit) of `total` bytes. Gives `fallback` if it is
 * unset, or above half of `total`, which is rejected. */
uint64_t settings_reserve(const struct settings *card, uint64_t total, uint64_t fallback);

/* ---- The parser: pure, so it may also run at load time or in cuheadroom-ctl ---- */

struct settings_mistake {
    enum setting_id id;  /* SETTING_COUNT if it is of no known setting */
    unsigned line;       /* of the file; 0 for a variable, or for the file as a whole */
    const char *message; /* printable, and names the fix */
};

struct settings_listener {
    void (*complain)(void *context, const struct settings_mistake *mistake);
    void *context;
};

/* Reads NULL-terminated "NAME=value" entries, such as `environ`, and no file. `listener` may be
 * NULL. */
void settings_parse(struct settings *settings, char *const *environment,
                    const struct settings_listener *listener);
