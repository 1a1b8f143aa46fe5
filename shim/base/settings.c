/* This process's settings. The parsers are in settings_parse.c and config_parse.c. */
#include "shim/base/settings.h"

#include "shim/base/config.h"
#include "shim/base/log.h"
#include "shim/base/settings_table.h"
#include "shim/base/signals.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

const struct settings *_Atomic settings_loaded;

static struct config file;

/* A file that is not ours at all has a mistake on every line, and each rank would print them. */
enum { LINES_TOLD_MAX = 20 };

static void tell_of_variable(void *context, const struct settings_mistake *mistake)
{
    const struct settings *current = context;
    enum setting_id id = mistake->id;
    if (id == SETTING_COUNT)
        log_write("%s", mistake->message);
    else if (id == SETTING_LIMIT && current->limit.kind != SIZE_UNSET)
        log_write("%s The limit stays at %s.", mistake->message, size_spell(current->limit).text);
    else if (current->origins[id].source == FROM_FILE)
        log_write("%s The settings file's value applies.", mistake->message);
    else
        log_write("%s The default applies.", mistake->message);
}

static void tell_of_file(void *context, const struct settings_mistake *mistake)
{
    unsigned *count = context;
    if (++*count <= LINES_TOLD_MAX)
        log_write("%s", mistake->message);
    else if (*count == LINES_TOLD_MAX + 1)
        log_write("The settings file has more mistakes. `cuheadroom config` lists them.");
}

static void load(void)
{
    static struct settings current;
    int saved_errno = errno;

    /* Whether to complain is itself a setting, so the first reading is silent. */
    settings_parse(&current, environ, NULL);
    if (!current.disable)
        file = config_read(&current);
    config_apply(&file, &current, environ, NULL);
    if (current.log >= LOG_LEVEL_WARN && !current.disable) {
        static struct settings again;
        unsigned count = 0;
        settings_parse(&again, environ, &(struct settings_listener){tell_of_variable, &current});
        config_apply(&file, &again, environ, &(struct settings_listener){tell_of_file, &count});
    }
    if (current.observe) {
        current.wait_ms = current.idle_ms = 0;
        current.need = (struct size){0};
    }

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

void settings_foresee(struct settings *copy)
{
    if (settings_loaded) {
        *copy = *settings();
        return;
    }
    settings_parse(copy, environ, NULL);
    struct config config = copy->disable ? (struct config){0} : config_read(copy);
    config_apply(&config, copy, environ, NULL);
    config_release(&config);
}

void settings_for_card(struct settings *copy, const char *name, uint64_t total)
{
    *copy = *settings();
    config_apply_to_card(&file, copy, &(struct card_identity){name, total});
}

static void reject(const struct settings *settings, enum setting_id id, const char *reason)
{
    static atomic_bool rejected[SETTING_COUNT];
    if (atomic_exchange(&rejected[id], true))
        return;

    struct text value = TEXT_ON_STACK(LOG_MESSAGE_MAX / 8);
    settings_add_value(&value, settings, id);

    struct text message = TEXT_ON_STACK(LOG_MESSAGE_MAX);
    if (settings->origins[id].source == FROM_FILE) {
        config_add_place(&message, &file, settings->origins[id].line);
        text_format(&message, "%s = ", settings_table[id].name);
    } else {
        text_format(&message, SETTINGS_PREFIX "%s=", settings_table[id].name);
    }
    text_add_printable(&message, value.data);
    log_warn("%s%s is ignored: %s.", message.data, value.truncated ? "..." : "", reason);
}

void settings_reject(enum setting_id id, const char *reason_format, ...)
{
    struct text reason = TEXT_ON_STACK(LOG_MESSAGE_MAX / 2);
    va_list arguments;
    va_start(arguments, reason_format);
    text_vformat(&reason, reason_format, arguments);
    va_end(arguments);
    reject(settings(), id, reason.data);
}

uint64_t settings_reserve(const struct settings *card, uint64_t total, uint64_t fallback)
{
    uint64_t bytes = size_resolve(card->reserve, total, fallback);
    if (card->reserve.kind == SIZE_UNSET || bytes <= total / 2)
        return bytes;
    struct text reason = TEXT_ON_STACK(LOG_MESSAGE_MAX / 8);
    text_format(&reason,
                "it is above half of the %s's %s. Use %s or less. The default, %s, applies",
                card->limit.kind == SIZE_UNSET ? "card" : "limit", size_format(total).text,
                size_spell(size_of_bytes(total / 2 / MiB * MiB)).text, size_format(fallback).text);
    reject(card, SETTING_RESERVE, reason.data);
    return fallback;
}
