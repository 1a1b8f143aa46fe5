#include "shim/report/snapshot.h"

#include <stddef.h>
#include <stdio.h>

static uint64_t take(uint64_t *left, uint64_t bytes)
{
    uint64_t taken = bytes < *left ? bytes : *left;
    *left -= taken;
    return taken;
}

struct usage snapshot_usage(const struct snapshot *card)
{
    struct usage usage = {0};
    uint64_t left = card->total;
    take(&left, card->free);
    usage.live = take(&left, card->live);
    usage.idle = take(&left, card->idle);
    usage.held = take(&left, card->held);
    for (size_t i = 0; i < LIBRARY_COUNT; i++) {
        usage.library[i] = take(&left, card->libraries[i]);
        usage.libraries += usage.library[i];
    }
    usage.rest = left;
    return usage;
}

const char *snapshot_library_name(enum library library)
{
    return library == LIBRARY_NONE ? "kernels" : library_name(library);
}

struct uuid_text uuid_format(const unsigned char *bytes)
{
    struct uuid_text uuid;
    const unsigned char *b = bytes;
    snprintf(uuid.text, sizeof uuid.text,
             "GPU-%02x%02x%02x%02x-%02x%02x-%02x%02x-%02x%02x-%02x%02x%02x%02x%02x%02x", b[0], b[1],
             b[2], b[3], b[4], b[5], b[6], b[7], b[8], b[9], b[10], b[11], b[12], b[13], b[14],
             b[15]);
    return uuid;
}

struct uuid_text snapshot_uuid(const struct snapshot *card)
{
    return uuid_format(card->uuid);
}
