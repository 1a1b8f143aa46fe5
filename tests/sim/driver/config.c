#include "tests/sim/driver/config.h"

#include <ctype.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct config config;

void sim_die(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("cusim: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

static const char *variable(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? strdup(text) : NULL;
}

/* Fills all of `values`, repeating the last one given. Returns how many were given. */
static int read_list(const char *name, size_t fallback, size_t *values, int capacity)
{
    const char *text = getenv(name);
    int count = 0;
    while (text && *text) {
        char *end;
        fallback = strtoull(text, &end, 10);
        if (!isdigit((unsigned char)*text) || (*end && *end != ',') || count == capacity)
            sim_die("%s=%s is not a list of at most %d numbers", name, getenv(name), capacity);
        values[count++] = fallback;
        text = end + (*end == ',');
    }
    for (int i = count; i < capacity; i++)
        values[i] = fallback;
    return count;
}

size_t config_number(const char *name, size_t fallback)
{
    size_t value;
    read_list(name, fallback, &value, 1);
    return value;
}

static const char *read_uuid(const char *text, unsigned char uuid[UUID_BYTES])
{
    if (!strncmp(text, "GPU-", 4))
        text += 4;
    for (int i = 0; i < UUID_BYTES; i++, text += 2) {
        text += *text == '-';
        if (!isxdigit((unsigned char)text[0]) || !isxdigit((unsigned char)text[1]))
            sim_die("CUSIM_UUIDS needs 32 hex digits for each card");
        uuid[i] = (unsigned char)strtoul((char[]){text[0], text[1], 0}, NULL, 16);
    }
    return text + (*text == ',');
}

void config_uuid_text(int card, char text[UUID_TEXT_SIZE])
{
    char *end = stpcpy(text, "GPU");
    for (int i = 0; i < UUID_BYTES; i++) {
        if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10)
            *end++ = '-';
        end += snprintf(end, 3, "%02x", config.uuid[card][i]);
    }
}

static void read_cards(void)
{
    int given = read_list("CUSIM_CARDS", 16384, config.total, MAX_CARDS);
    config.cards = config.total[0] == 0 ? 0 : given ? given : 1;
    read_list("CUSIM_USED", 0, config.used, MAX_CARDS);
    const char *uuids = getenv("CUSIM_UUIDS");
    for (int card = 0; card < config.cards; card++) {
        config.total[card] *= MIB;
        config.used[card] *= MIB;
        const unsigned char usual[UUID_BYTES] = {0xc0, 0xff, 0xee, card, 0, 0, 0x40, 0, 0x80};
        memcpy(config.uuid[card], usual, UUID_BYTES);
        if (uuids && *uuids)
            uuids = read_uuid(uuids, config.uuid[card]);
    }
}

static void read_all(void)
{
    read_cards();
    config.context = config_number("CUSIM_CONTEXT", 300) * MIB;
    config.module = config_number("CUSIM_MODULE", 0) * MIB;
    config.launch = config_number("CUSIM_LAUNCH", 0) * MIB;
    config.stream = config_number("CUSIM_STREAM", 0) * MIB;
    config.event = config_number("CUSIM_EVENT", 0) * MIB;
    config.graph = config_number("CUSIM_GRAPH", 0) * MIB;
    config.unusable = config_number("CUSIM_UNUSABLE", 0) * MIB;
    config.version = (int)config_number("CUSIM_VERSION", 13000);
    config.vmm = config.version < 10020 ? VMM_NONE : config_number("CUSIM_VMM", VMM_EAGER);
    config.integrated = config_number("CUSIM_INTEGRATED", 0);
    config.free_waits = config_number("CUSIM_FREE_WAITS", 1);
    config.shutdown = config_number("CUSIM_SHUTDOWN", 0);
    config.nvml = config_number("CUSIM_NVML", 1);
    config.trace = config_number("CUSIM_TRACE", 0);
    config.state = variable("CUSIM_STATE");
    config.stats = variable("CUSIM_STATS");
    config.fail = variable("CUSIM_FAIL");
}

void config_read(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_all);
}
