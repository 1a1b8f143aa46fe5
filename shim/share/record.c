#include "shim/share/record.h"

uint64_t record_hash(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * UINT64_C(0x100000001b3);
    return hash;
}

static uint64_t checksum(const struct record *record)
{
    size_t skip = sizeof record->checksum;
    return record_hash((const char *)record + skip, sizeof *record - skip);
}

void record_pack(const struct record *record, struct record_slot *slot)
{
    slot->copies[0] = *record;
    slot->copies[0].checksum = checksum(record);
    slot->copies[1] = slot->copies[0];
}

bool record_unpack(const struct record_slot *slot, struct record *record)
{
    for (size_t i = 0; i < sizeof slot->copies / sizeof *slot->copies; i++) {
        if (slot->copies[i].checksum != checksum(&slot->copies[i]))
            continue;
        *record = slot->copies[i];
        record->command[sizeof record->command - 1] = '\0';
        record->job[sizeof record->job - 1] = '\0';
        return true;
    }
    return false;
}
