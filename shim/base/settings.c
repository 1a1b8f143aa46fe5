/* This process's settings. The parser is in settings_parse.c. */
#include "shim/base/settings.h"

#include "shim/base/log.h"
#include "shim/base/settings_table.h"
#include "shim/base/signals.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

const struct settings *_Atomic settings_loaded;

static void print_complaint(void *context, enum setting_id id, const char *message)
{
    const struct settings *current = context;
    if (id == SETTING_LIMIT && current->limit.kind != SIZE_UNSET)
        log_write("%s The limit stays at %s.", message, size_spell(current->limit).text);
    else
        log_write("%s%s", message, id == SETTING_COUNT ? "" : " The default applies.");
}

static void load(void)
{
    static struct settings current;
    int saved_errno = errno;

    /* Whether to complain is itself a setting, so the first reading is silent. */
    settings_parse(&current, environ, NULL);
    if (current.log >= LOG_LEVEL_WARN && !current.disable)
        settings_parse(&current, environ, &(struct settings_listener){print_complaint, &current});

    atomic_store_explicit(&settings_loaded, &current, memory_order_release);
    if (current.stacks && !current.report[0] && !current.disable)
        settings_reject(SETTING_STACKS, "stacks go in the report. Set CUHEADROOM_REPORT=FILE too");
    errno = saved_errno;
}

const struct settings *settings_load(void)
{
    /* Unlike a mutex, this survives a fork in the middle: the child starts again. */
    static struct once once = ONCE_INIT;
    once_run(&once, load);
    return atomic_load_explicit(&settings_loaded, memory_order_acquire);
}

void settings_reject(enum setting_id id, const char *reason_format, ...)
{
    static atomic_bool rejected[SETTING_COUNT];
    if (atomic_exchange(&rejected[id], true))
        return;

    struct text value = TEXT_ON_STACK(LOG_MESSAGE_MAX / 8);
    settings_add_value(&value, settings(), id);

    struct text message = TEXT_ON_STACK(LOG_MESSAGE_MAX);
    text_format(&message, SETTINGS_PREFIX "%s=", settings_table[id].name);
    text_add_printable(&message, value.data);
    text_add(&message, value.truncated ? "... is ignored: " : " is ignored: ");
    va_list arguments;
    va_start(arguments, reason_format);
    text_vformat(&message, reason_format, arguments);
    va_end(arguments);
    log_warn("%s.", message.data);
}

uint64_t settings_reserve(uint64_t total, uint64_t fallback)
{
    struct size asked = settings()->reserve;
    uint64_t bytes = size_resolve(asked, total, fallback);
    if (asked.kind == SIZE_UNSET || bytes <= total / 2)
        return bytes;
    settings_reject(SETTING_RESERVE,
                    "it is above half of the %s's %s. Use %s or less. The default, %s, applies",
                    settings()->limit.kind == SIZE_UNSET ? "card" : "limit",
                    size_format(total).text, size_spell(size_of_bytes(total / 2 / MiB * MiB)).text,
                    size_format(fallback).text);
    return fallback;
}
